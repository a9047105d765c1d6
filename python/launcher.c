// The wheel's bin/tenon: starts the real command, which lives in the package beside libtenon.
// An rpath cannot do this, because the way there names a Python version and one wheel serves all
// of them. An entry point would add Python's start-up to every command.
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// From the scripts folder: environments, --user and --prefix; then --target.
#define PACKAGE_FOLDERS "../{lib*/python3*/*-packages,.}/tenon/"

int main(int argc, char **argv) {
  (void)argc;
  char self[PATH_MAX] = "";
  if (readlink("/proc/self/exe", self, sizeof self - 1) < 0) {
    perror("tenon: cannot find this program's own folder");
    return 1;
  }

  // The folder's own name may contain characters that glob would obey.
  char pattern[2 * sizeof self + sizeof PACKAGE_FOLDERS PACKAGED_COMMAND];
  size_t size = 0;
  for (const char *next = self; strchr(next, '/'); next++) {
    if (strchr("\\*?[{},", *next)) pattern[size++] = '\\';
    pattern[size++] = *next;
  }
  memcpy(pattern + size, PACKAGE_FOLDERS PACKAGED_COMMAND, sizeof PACKAGE_FOLDERS PACKAGED_COMMAND);

  glob_t found;
  if (glob(pattern, GLOB_BRACE, NULL, &found) != 0) {
    fprintf(stderr, "tenon: found no %s; install tenon-onnx again\n", pattern);
    return 1;
  }
  execv(found.gl_pathv[0], argv);
  fprintf(stderr, "tenon: cannot start '%s': %m\n", found.gl_pathv[0]);
  return 1;
}
