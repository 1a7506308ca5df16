//! Judges kernels in a child process, since wrong code may crash or hang.
//!
//! Each message ends with a NUL. The parent sends PTX, and the child answers with a verdict or with nothing.

use crate::case::{self, Verdict};
use std::io::{self, BufRead, BufReader, Write};
use std::process::{self, Child, ChildStdout, Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, panic, thread};

const MARKER: &str = "RANDOM_WORKER";
/// Far above the milliseconds that a kernel takes.
const HANG: Duration = Duration::from_secs(30);
/// Ends a verdict after which the child is gone.
const FATAL: char = '\x04';

#[derive(Default)]
pub struct Worker(Option<(Child, BufReader<ChildStdout>)>);

impl Worker {
    pub fn judge(&mut self, ptx: &str) -> io::Result<Result<(), Verdict>> {
        let (child, answers) = match &mut self.0 {
            Some(running) => running,
            idle => idle.insert(spawn()?),
        };
        send(child.stdin.as_mut().expect("it is piped"), ptx)?;
        let answer = receive(answers)?;
        if answer.as_ref().is_none_or(|answer| answer.ends_with(FATAL)) {
            let status = child.wait()?;
            self.0 = None;
            if answer.is_none() {
                return Ok(Err(Verdict::new("the process dies", status)));
            }
        }
        let answer = answer.unwrap_or_default();
        Ok(answer
            .trim_end_matches(FATAL)
            .split_once('\n')
            .map_or(Ok(()), |(kind, details)| Err(Verdict::new(kind, details))))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some((mut child, _)) = self.0.take() {
            // This closes its input, at which it exits.
            let _ = child.wait();
        }
    }
}

fn spawn() -> io::Result<(Child, BufReader<ChildStdout>)> {
    let mut child = Command::new(env::current_exe()?)
        .env(MARKER, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let answers = BufReader::new(child.stdout.take().expect("it is piped"));
    Ok((child, answers))
}

fn send(pipe: &mut impl Write, message: &str) -> io::Result<()> {
    pipe.write_all(format!("{message}\0").as_bytes())?;
    pipe.flush()
}

fn receive(pipe: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut bytes = Vec::new();
    pipe.read_until(0, &mut bytes)?;
    Ok(bytes.strip_suffix(b"\0").map(|message| String::from_utf8_lossy(message).into()))
}

pub fn is_this_process() -> bool {
    env::var_os(MARKER).is_some()
}

pub fn serve() -> ExitCode {
    panic::set_hook(Box::new(|info| {
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        die(&Verdict::new(format!("a panic at {place}"), info.payload_as_str().unwrap_or_default()));
    }));
    while let Ok(Some(ptx)) = receive(&mut io::stdin().lock()) {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(case::judge(&ptx)));
        let answer = match receiver.recv_timeout(HANG) {
            Ok(outcome) => outcome.err().map(|verdict| verdict.to_string()).unwrap_or_default(),
            Err(_) => die(&Verdict::new("a hang", format_args!("no result in {HANG:?}"))),
        };
        if send(&mut io::stdout(), &answer).is_err() {
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

fn die(verdict: &Verdict) -> ! {
    // If the parent is gone too, there is nobody to tell.
    let _ = send(&mut io::stdout(), &format!("{verdict}{FATAL}"));
    process::exit(1)
}
