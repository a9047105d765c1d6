# Joins the page's files into page_files.inc: the bytes before the model's data, and those after.
function(embed_page folder output)
  set(scripts format.js sizes.js model.js boxes.js layers.js columns.js layout.js
              painter.js overview.js stage.js elements.js panel.js search.js main.js)
  set(script "")
  foreach(name IN LISTS scripts)
    file(READ ${folder}/${name} text)
    string(APPEND script "${text}\n")
  endforeach()
  file(READ ${folder}/page.css style)
  file(READ ${folder}/page.html page)
  string(REPLACE "/* STYLE */" "${style}" page "${page}")
  string(REPLACE "/* SCRIPT */" "${script}" page "${page}")

  set(marker "/* DATA */")
  string(FIND "${page}" "${marker}" position)
  string(SUBSTRING "${page}" 0 ${position} start)
  string(SUBSTRING "${page}" ${position} -1 end)
  string(REPLACE "${marker}" "" end "${end}")

  set(code "")
  foreach(part start end)
    string(HEX "${${part}}" bytes)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(APPEND code "static const unsigned char page_${part}[] = {${bytes}};\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "${code}")

  list(TRANSFORM scripts PREPEND ${folder}/)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts} ${folder}/page.css
               ${folder}/page.html)
endfunction()
