//! A child process that answers frames, and may crash, hang or babble instead.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::cleanup::ProcessGroup;
use super::config::mebibytes;
use super::console;
use crate::protocol;

/// How much of the end of a worker's stderr is kept.
const STDERR_BYTES: usize = 8 << 10;
/// How much of its last words goes into a row.
const CAUSE_CHARACTERS: usize = 300;
/// How long a worker that has closed its output gets to exit by itself.
const GRACE: Duration = Duration::from_secs(1);

/// What one exchange may cost.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub time: Duration,
    pub memory_mib: u64,
}

/// Why no answer came. The process is dead.
#[derive(Clone, Debug)]
pub struct Breakdown {
    pub timed_out: bool,
    /// One line.
    pub cause: String,
    pub stderr: String,
}

impl Breakdown {
    pub fn with_stderr(&self) -> String {
        match self.stderr.trim_end() {
            "" => self.cause.clone(),
            stderr => format!("{}\nIts stderr:\n{stderr}", self.cause),
        }
    }
}

/// Processes of one kind that await a request. There are never more than threads that use them.
#[derive(Default)]
pub struct Idle(Mutex<Vec<Process>>);

impl Idle {
    pub fn take(&self) -> Option<Process> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).pop()
    }

    pub fn put(&self, process: Process) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(process);
    }
}

pub struct Process {
    group: ProcessGroup,
    pipes: BufReader<Pipes>,
    memory_mib: u64,
    answer: Vec<u8>,
}

impl Process {
    pub fn spawn(mut command: Command, memory_mib: u64) -> io::Result<Self> {
        let bytes = mebibytes(memory_mib) as libc::rlim_t;
        let stderr = if console::is_verbose() { Stdio::inherit() } else { Stdio::piped() };
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr);
        // SAFETY: the closure only makes system calls.
        unsafe {
            command.pre_exec(move || {
                // This fails only where the limit is lower already.
                libc::setrlimit(
                    libc::RLIMIT_DATA,
                    &libc::rlimit { rlim_cur: bytes, rlim_max: bytes },
                );
                // Not even `kill -9` of the harness leaves a hung worker behind.
                #[cfg(target_os = "linux")]
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let mut group = ProcessGroup::spawn(&mut command)?;
        let child = &mut group.leader;
        let pipes = Pipes {
            input: child.stdin.take().expect("piped"),
            output: child.stdout.take().expect("piped"),
            errors: child.stderr.take(),
            stderr: Vec::new(),
            deadline: Instant::now(),
        };
        pipes.prepare_input();
        let pipes = BufReader::with_capacity(1 << 16, pipes);
        Ok(Self { group, pipes, memory_mib, answer: Vec::new() })
    }

    pub fn id(&self) -> u32 {
        self.group.leader.id()
    }

    /// Sends `frame` and awaits the answer. After a breakdown the process is of no further use.
    pub fn exchange<T: DeserializeOwned>(
        &mut self,
        frame: &[u8],
        time: Duration,
    ) -> Result<T, Breakdown> {
        self.pipes.get_mut().deadline = Instant::now() + time;
        self.try_exchange(frame).map_err(|error| self.post_mortem(&error, time))
    }

    /// The last answer as it was sent.
    pub fn answer(&self) -> &[u8] {
        &self.answer
    }

    fn try_exchange<T: DeserializeOwned>(&mut self, frame: &[u8]) -> io::Result<T> {
        let pipes = self.pipes.get_mut();
        pipes.stderr.clear();
        match pipes.write_all(frame) {
            // What it wrote before it hung up says more than the broken pipe.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => return Err(error),
            _ => {}
        }
        if !protocol::read_frame(&mut self.pipes, &mut self.answer)? {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        // A second answer would be taken for that of the next pipeline.
        if !self.pipes.buffer().is_empty() {
            return Err(io::Error::other("more output followed the answer"));
        }
        protocol::decode(&self.answer)
    }

    fn post_mortem(&mut self, error: &io::Error, time: Duration) -> Breakdown {
        let hung_up = error.kind() == ErrorKind::UnexpectedEof;
        let patience = Instant::now() + GRACE;
        while hung_up
            && matches!(self.group.leader.try_wait(), Ok(None))
            && Instant::now() < patience
        {
            thread::sleep(Duration::from_millis(1));
        }
        let status = self.group.end();
        let stderr = self.pipes.get_mut().last_stderr();
        let timed_out = error.kind() == ErrorKind::TimedOut;
        let cause = match status {
            _ if timed_out => {
                format!("past the time limit of {} s (--timeout)", time.as_secs_f64())
            }
            Ok(status) if hung_up => self.cause_of_death(status, &stderr),
            _ => format!("the worker broke the protocol: {error}"),
        };
        Breakdown { timed_out, cause, stderr }
    }

    fn cause_of_death(&self, status: ExitStatus, stderr: &str) -> String {
        // How Rust and C++ programs die of a failed allocation.
        if stderr.contains("memory allocation of") || stderr.contains("std::bad_alloc") {
            let limit = self.memory_mib;
            return format!("past the memory limit of {limit} MiB (limits.memory-mib)");
        }
        let death = match status.signal() {
            Some(libc::SIGABRT) => "the worker aborted".into(),
            Some(libc::SIGSEGV) => "the worker had a segmentation fault".into(),
            Some(signal) => format!("the worker died of signal {signal}"),
            None => format!("the worker exited with code {}", status.code().unwrap_or_default()),
        };
        let mut lines = stderr.lines().rev().map(str::trim);
        match lines.find(|line| !line.is_empty() && !line.starts_with("note:")) {
            Some(last_words) => format!("{death}: {last_words:.CAUSE_CHARACTERS$}"),
            None => death,
        }
    }
}

/// The child's streams. Reading and writing end at the deadline, and drain stderr meanwhile.
struct Pipes {
    input: ChildStdin,
    output: ChildStdout,
    /// `None` once it is closed.
    errors: Option<ChildStderr>,
    stderr: Vec<u8>,
    deadline: Instant,
}

impl Pipes {
    fn prepare_input(&self) {
        never_block(&self.input);
        // Lets a whole request through without a context switch. It works without, too.
        // SAFETY: the descriptor is open, and no memory is involved.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::fcntl(self.input.as_raw_fd(), libc::F_SETPIPE_SZ, 256 << 10);
        }
    }

    fn await_ready(&mut self, fd: RawFd, events: libc::c_short) -> io::Result<()> {
        loop {
            let left = self.deadline.checked_duration_since(Instant::now());
            let left = left.ok_or(ErrorKind::TimedOut)?.as_millis() + 1;
            let errors = self.errors.as_ref().map_or(-1, AsRawFd::as_raw_fd);
            let mut watched = [(fd, events), (errors, libc::POLLIN)]
                .map(|(fd, events)| libc::pollfd { fd, events, revents: 0 });
            // SAFETY: the array has the two entries that are announced.
            let ready = unsafe { libc::poll(watched.as_mut_ptr(), 2, left.min(60_000) as _) };
            if ready < 0 {
                return Err(io::Error::last_os_error());
            }
            if watched[1].revents != 0 {
                self.drain_stderr();
            }
            if watched[0].revents != 0 {
                return Ok(());
            }
        }
    }

    fn drain_stderr(&mut self) {
        let mut chunk = [0; STDERR_BYTES];
        match self.errors.as_mut().map(|errors| errors.read(&mut chunk)) {
            Some(Ok(count @ 1..)) => self.stderr.extend(&chunk[..count]),
            _ => self.errors = None,
        }
        self.stderr.drain(..self.stderr.len().saturating_sub(STDERR_BYTES));
    }

    /// All that the dead process wrote.
    fn last_stderr(&mut self) -> String {
        // A process that left the group may hold the pipe open, or keep filling it.
        let patience = Instant::now() + GRACE;
        self.errors.iter().for_each(never_block);
        while self.errors.is_some() && Instant::now() < patience {
            self.drain_stderr();
        }
        String::from_utf8_lossy(&self.stderr).into_owned()
    }
}

fn never_block(pipe: &impl AsRawFd) {
    // SAFETY: the descriptor is open, and no memory is involved.
    unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
}

impl Read for Pipes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.await_ready(self.output.as_raw_fd(), libc::POLLIN)?;
        self.output.read(buffer)
    }
}

impl Write for Pipes {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.input.write(bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.await_ready(self.input.as_raw_fd(), libc::POLLOUT)?;
                }
                written => return written,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
