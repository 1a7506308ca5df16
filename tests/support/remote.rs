//! Runs an object in another process, such as under an emulator. `tests/hosts/remote.c` is the other end.
//!
//! | variable | meaning |
//! | --- | --- |
//! | `REMOTE_HOST` | The command that runs `remote.c`. |
//! | `REMOTE_LINKER` | The command that links a shared library. By default `cc`. |
//! | `REMOTE_TARGET` | The target of the objects. By default this machine. |

use super::buffer::{Buffer, MARGIN};
use ptxaot_compiler::{Dim3, LaunchOptions, Options, Program};
use std::error::Error;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs, thread};
use tempfile::TempDir;

pub fn is_wanted() -> bool {
    env::var_os("REMOTE_HOST").is_some()
}

/// Its methods panic if the host dies.
pub struct Remote {
    host: Child,
    answers: BufReader<ChildStdout>,
    _folder: TempDir,
}

impl Remote {
    pub fn start(program: &Program, options: &Options) -> Result<Self, Box<dyn Error>> {
        let options = env::var("REMOTE_TARGET").into_iter().fold(options.clone(), Options::target);
        let folder = TempDir::new()?;
        let [object, library] = ["test.o", "test.so"].map(|name| folder.path().join(name));
        fs::write(&object, program.object("test", &options)?)?;
        let linker = env::var("REMOTE_LINKER").unwrap_or("cc".into());
        if !command(&linker).arg("-shared").arg(&object).arg("-o").arg(&library).status()?.success() {
            return Err("the object does not link".into());
        }
        let mut host = command(&env::var("REMOTE_HOST")?)
            .arg(library)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let answers = BufReader::new(host.stdout.take().expect("it is piped"));
        Ok(Self { host, answers, _folder: folder })
    }

    /// The first call copies the buffer, with its margins.
    pub fn address(&mut self, buffer: &mut Buffer) -> u64 {
        let start = buffer.copy.unwrap_or_else(|| {
            let bytes = buffer.with_margins();
            self.ask(&format!("copy {}", bytes.len()), bytes).parse().unwrap()
        });
        *buffer.copy.insert(start) + MARGIN as u64
    }

    pub fn refresh(&mut self, buffer: &mut Buffer) {
        if let Some(start) = buffer.copy {
            self.read(start, buffer.with_margins());
        }
    }

    /// The name of the launch's status, and the last error's message.
    pub fn launch(&mut self, kernel: &str, options: &LaunchOptions, args: &[&[u8]]) -> (String, String) {
        let [grid, block, cluster] =
            [options.grid, options.block, options.cluster.unwrap_or(Dim3::new(0, 0, 0))]
                .map(|Dim3 { x, y, z }| format!("{x} {y} {z}"));
        let (shared, flags) = (options.dynamic_shared, u8::from(options.cooperative));
        let answer =
            self.ask(&format!("launch {kernel} {grid} {block} {cluster} {shared} {flags}"), &args.concat());
        answer.split_once(' ').map(|(name, message)| (name.into(), message.into())).unwrap()
    }

    pub fn global(&mut self, name: &str) -> Option<Vec<u8>> {
        let answer = self.ask(&format!("global {name}"), &[]);
        let (address, size) = answer.split_once(' ').filter(|&(address, _)| address != "0")?;
        let mut bytes = vec![0; size.parse().unwrap()];
        self.read(address.parse().unwrap(), &mut bytes);
        Some(bytes)
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) {
        self.ask(&format!("read {address} {}", bytes.len()), &[]);
        self.answers.read_exact(bytes).unwrap();
    }

    fn ask(&mut self, request: &str, bytes: &[u8]) -> String {
        let (requests, mut answer) = (self.host.stdin.as_mut().expect("it is piped"), String::new());
        let asked = writeln!(requests, "{request}").and_then(|()| requests.write_all(bytes));
        let answered = asked.and_then(|()| self.answers.read_line(&mut answer));
        assert!(
            answered.is_ok() && answer.pop() == Some('\n'),
            "the host died at `{request}`: {:?}",
            self.host.wait()
        );
        answer
    }
}

impl Drop for Remote {
    /// Waiting closes the host's input, at which it exits. A checker such as valgrind gives its verdict then.
    fn drop(&mut self) {
        let status = self.host.wait().unwrap();
        assert!(status.success() || thread::panicking(), "the host failed: {status}");
    }
}

fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    command
}
