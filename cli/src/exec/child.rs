//! Runs a program so that, to whoever started the command, the two are as one process.

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int, sigset_t};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus};
use std::{io, mem, ptr};

const AWAITED: [c_int; 7] = [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// Waits for the program, and passes it the signals that this process is sent.
pub fn run(mut command: Command) -> io::Result<ExitStatus> {
    let (awaited, mut original) = (signal_set(&AWAITED), signal_set(&[]));
    // SAFETY: the sets are valid, and the child makes only calls that are allowed after `fork`.
    unsafe {
        // Were it ignored, the child's status would be lost.
        libc::signal(SIGCHLD, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_BLOCK, &awaited, &mut original);
        command.pre_exec(move || {
            libc::pthread_sigmask(libc::SIG_SETMASK, &original, ptr::null_mut());
            libc::prctl(libc::PR_SET_PDEATHSIG, SIGKILL);
            Ok(())
        });
    }
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // SAFETY: zeros are a valid `siginfo_t`, and the child keeps its id until it has been waited for.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            let signal = libc::sigwaitinfo(&awaited, &mut info);
            // A terminal has signalled the child too.
            if signal > 0 && signal != SIGCHLD && info.si_code != libc::SI_KERNEL {
                libc::kill(child.id() as libc::pid_t, signal);
            }
        }
    }
}

/// Ends this process with the same exit status, or by the same signal.
pub fn end_like(status: ExitStatus) -> ! {
    let Some(signal) = status.signal() else { process::exit(status.code().unwrap_or(1)) };
    // SAFETY: the arguments are valid.
    unsafe {
        // A core dump of this process would replace the program's.
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signal_set(&[signal]), ptr::null_mut());
        libc::raise(signal);
    }
    // The first process of a container cannot be ended by its own signal.
    process::exit(128 + signal)
}

fn signal_set(signals: &[c_int]) -> sigset_t {
    // SAFETY: zeros are a valid set, which is then emptied as POSIX asks.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}
