"""Runs programs under the `ptxaot exec` that $PTXAOT names."""

import os
import subprocess
import sysconfig
from pathlib import Path

PTXAOT = os.environ["PTXAOT"]
HERE = Path(__file__).parent
TOOLKIT = Path(sysconfig.get_path("purelib"), "nvidia/cu13")


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def run(*command, options=(), **environment):
    command = [PTXAOT, "exec", *options, "--", *command]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)


def outcome(*command, **settings):
    done = run(*command, **settings)
    return done.returncode, done.stdout, done.stderr
