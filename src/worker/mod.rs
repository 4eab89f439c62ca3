//! The worker's side of the protocol: `shaderdiff worker` answers on its standard streams.

mod builtin;
#[cfg(feature = "harness")]
mod vulkan;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::{panic, thread};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::backend::STACK_BYTES;
use crate::pipeline::Pipeline;
use crate::protocol::{self, Greeting, Reply, Request, Setup, Want};

#[cfg(all(test, feature = "harness"))]
pub use self::{builtin::Builtin, vulkan::Vulkan};

/// What a worker offers to the harness.
pub trait Compiler {
    /// The protocol's version is filled in by [`serve`].
    fn greeting(&self) -> Greeting;
    fn compile(&mut self, pipeline: &Pipeline, want: Want) -> Reply;
}

/// `arguments` follow `worker` on the command line and choose the compiler.
pub fn main(arguments: &[&str]) -> ExitCode {
    match arguments {
        [] => serve(builtin::Builtin::new),
        #[cfg(feature = "harness")]
        ["radv"] => serve(|options| vulkan::Vulkan::open(None, options)),
        #[cfg(feature = "harness")]
        ["vulkan", icd] => serve(|options| vulkan::Vulkan::open(Some(icd.as_ref()), options)),
        _ => {
            eprintln!("error: no worker is called `{}`", arguments.join(" "));
            ExitCode::from(2)
        }
    }
}

/// Answers requests with the compiler that `open` makes from the harness's options.
fn serve<C: Compiler>(
    open: impl FnOnce(&[(String, String)]) -> Result<C, String> + Send,
) -> ExitCode {
    with_channel(|channel| {
        let Some(setup) = channel.receive::<Setup>()? else { return Ok(()) };
        let version = protocol::VERSION;
        let mut compiler = match open(&setup.options) {
            Ok(compiler) => compiler,
            Err(error) => {
                return channel.send(&Greeting { version, error: Some(error), ..<_>::default() });
            }
        };
        channel.send(&Greeting { version, ..compiler.greeting() })?;
        while let Some(Request { pipeline, want }) = channel.receive()? {
            channel.send(&compiler.compile(&pipeline, want))?;
        }
        Ok(())
    })
}

/// Runs a child process's `conversation` with the harness, on a stack deep enough for any shader.
pub fn with_channel(conversation: impl FnOnce(&mut Channel) -> io::Result<()> + Send) -> ExitCode {
    // The default message holds a thread id, and would make results differ from run to run.
    panic::set_hook(Box::new(|panic| {
        let backtrace = Backtrace::capture();
        if backtrace.status() == BacktraceStatus::Captured {
            eprintln!("{backtrace}");
        }
        eprintln!("{}", panic.to_string().replace('\n', " "));
    }));
    let outcome = thread::scope(|scope| {
        thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, || conversation(&mut Channel::open()?))?
            .join()
            .unwrap_or_else(|payload| panic::resume_unwind(payload))
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

pub struct Channel {
    input: BufReader<File>,
    output: File,
    buffer: Vec<u8>,
}

impl Channel {
    /// Keeps standard output for frames: whatever the compiler prints goes to standard error.
    fn open() -> io::Result<Self> {
        let input = io::stdin().as_fd().try_clone_to_owned()?.into();
        let input = BufReader::with_capacity(1 << 16, input);
        let output = io::stdout().as_fd().try_clone_to_owned()?.into();
        // SAFETY: both descriptors stay open for the life of the process.
        if unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) } < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { input, output, buffer: Vec::new() })
    }

    /// `None` once the harness has hung up.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        protocol::read_frame(&mut self.input, &mut self.buffer)?
            .then(|| protocol::decode(&self.buffer))
            .transpose()
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        protocol::encode(message, &mut self.buffer)?;
        self.output.write_all(&self.buffer)
    }
}
