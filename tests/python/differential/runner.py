"""Runs cases in a child process, so that a crash or a hang costs one case and not the run."""

import faulthandler
import itertools
import multiprocessing
import signal
import traceback

from differential.judge import Verdict, describe, judge
from differential.oracles import ORACLES

SECONDS_PER_STAGE = 20
STAGES = ["generator", "Tenon", *ORACLES, "comparison"]


def schedule(generators, first_seed=0):
    """Endless (generator, seed) pairs, taking the generators in turn."""
    for turn in itertools.count():
        for generator in generators:
            for repeat in range(generator.weight):
                yield generator, first_seed + turn * generator.weight + repeat


def work(jobs, unsafe_oracles, stage, results):
    """The child. `unsafe_oracles` are those that its first job has already crashed."""

    def enter(name):
        stage.value = STAGES.index(name)
        signal.alarm(SECONDS_PER_STAGE)
        return name not in unsafe_oracles

    faulthandler.disable()
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    for generator, seed in jobs:
        enter("generator")
        try:
            case = generator.case(seed)
            verdict = judge(case, enter)
            if verdict.failure:
                verdict.failure += "\n" + describe(case)
        except Exception:
            verdict = Verdict(traceback.format_exc())
        results.send(verdict)
        unsafe_oracles = ()


def run_cases(jobs):
    """Yields (generator, seed, verdict) for each job of a list."""
    context = multiprocessing.get_context("fork")
    stage = context.RawValue("i")
    done, unsafe_oracles = 0, []
    while done < len(jobs):
        reader, writer = context.Pipe(duplex=False)
        arguments = (jobs[done:], unsafe_oracles, stage, writer)
        child = context.Process(target=work, args=arguments, daemon=True)
        child.start()
        writer.close()
        try:
            while done < len(jobs):
                yield (*jobs[done], reader.recv())
                done, unsafe_oracles = done + 1, []
        except EOFError:
            child.join()
            culprit = STAGES[stage.value]
            if culprit in ORACLES and culprit not in unsafe_oracles:
                unsafe_oracles.append(culprit)
                continue
            ending = "hung" if child.exitcode == -signal.SIGALRM else f"died ({child.exitcode})"
            yield (*jobs[done], Verdict(f"the process {ending} in this stage: {culprit}"))
            done, unsafe_oracles = done + 1, []
        finally:
            child.kill()
            child.join()
            reader.close()


def failure_text(generator, seed, verdict):
    again = f"python -m differential --only {generator.name} --first-seed {seed} --cases 1"
    return f"FAILED: {again}\n{verdict.failure}\n"
