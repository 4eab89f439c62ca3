//! Assembly and the programs between passes, which are compiled anew for the few shaders shown.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail, ensure};

use crate::compare::{executable_name, holds_stage};
use crate::harness::selection::{Pattern, Selection};
use crate::harness::side::Side;
use crate::harness::workload::{Input, Workload};
use crate::harness::{Compiler, console};
use crate::protocol::{Executable, Reply, Value, Want};
use crate::report::{self, Listing, Report};
use crate::results::{printable, suggest};

/// `show` prints this many pipelines without being told that all are meant.
const FEW_PIPELINES: usize = 12;

type Compiled = Result<Vec<Executable>, String>;

fn compile(compiler: &Compiler, input: Option<&Input>, passes: bool) -> Result<Compiled> {
    let Some(input) = input else { return Ok(Err("not in this side's corpus".into())) };
    let pipeline = match &input.pipeline {
        Ok(pipeline) => pipeline,
        Err(problem) => return Ok(Err(format!("failed: {}", problem.cause))),
    };
    let answer = compiler.compile(
        pipeline,
        &input.digest,
        Want { binary: false, assembly: true, passes },
    )?;
    let complaint =
        answer.executables().err().map(|(status, error)| format!("{}: {error}", status.name()));
    Ok(match answer.reply {
        Ok(Reply::Compiled(executables)) => Ok(executables),
        Err(breakdown) => Err(breakdown.with_stderr()),
        Ok(_) => Err(complaint.unwrap_or_default()),
    })
}

fn named<'a>(compiled: &'a Compiled, name: &str) -> Option<&'a Executable> {
    compiled.iter().flatten().find(|it| executable_name(&it.name) == executable_name(name))
}

fn listing(executable: &Executable) -> Option<Listing> {
    Some(Listing {
        assembly: executable.assembly.clone()?,
        pressure: executable.pressure.clone(),
        passes: executable.passes.clone(),
    })
}

/// Gives `report` the assembly of the shaders that it wants to show.
pub fn attach(report: &mut Report, workload: &Workload, sides: [&Side; 2]) -> Result<()> {
    let wanted = report.wanted_listings();
    if wanted.is_empty() || sides.iter().any(|side| side.saved.is_some()) {
        return Ok(());
    }
    let only = Some(wanted.iter().map(|shader| shader.pipeline_hash).collect());
    let found = Mutex::new(Vec::new());
    workload.sweep(&Selection { only, ..Selection::default() }, "Disassembling", |inputs| {
        let [Some(_), Some(Input { entry, .. })] = inputs else { return Ok(()) };
        for (old, new) in sides[0].compilers.iter().zip(&sides[1].compilers) {
            let mut shaders = wanted
                .iter()
                .filter(|shader| {
                    shader.pipeline_hash == entry.hash
                        && shader.database == printable(&entry.database)
                        && (sides[1].compilers.len() == 1 || shader.target == new.greeting.target)
                })
                .peekable();
            if shaders.peek().is_none() {
                continue;
            }
            let compiled = [compile(old, inputs[0], true)?, compile(new, inputs[1], true)?];
            for shader in shaders {
                let listings =
                    compiled.each_ref().map(|it| listing(named(it, &shader.executable)?));
                if let [Some(before), Some(after)] = listings {
                    found
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .push((shader.id, before, after));
                }
            }
        }
        Ok(())
    })?;
    for (id, before, after) in found.into_inner().unwrap_or_else(PoisonError::into_inner) {
        report.add_listings(id, before, after);
    }
    Ok(())
}

/// What `show` prints.
pub struct Show<'a> {
    /// A pipeline as for `--filter`, perhaps with `:EXECUTABLE`.
    pub shader: &'a str,
    /// A pass, or `all`.
    pub after_pass: Option<&'a str>,
    pub all: bool,
    pub color: bool,
}

impl Show<'_> {
    /// Returns whether every pipeline compiled.
    pub fn write(
        &self,
        workload: &Workload,
        before: Option<&Side>,
        after: &Side,
        out: &mut dyn Write,
    ) -> Result<bool> {
        for side in before.into_iter().chain([after]) {
            side.greeting()?;
        }
        let (selection, executable) = self.select(workload)?;
        let pipelines = Mutex::new(Vec::new());
        workload.sweep(&selection, "Compiling", |inputs| {
            let Some(address) = inputs[1].or(inputs[0]).map(Input::address) else { return Ok(()) };
            let passes = before.is_some() || self.after_pass.is_some();
            for (chip, new) in after.compilers.iter().enumerate() {
                let old = before.and_then(|side| side.compilers.get(chip));
                let old = old.map(|old| compile(old, inputs[0], passes)).transpose()?;
                let shown =
                    (address.clone(), &new.greeting.target, old, compile(new, inputs[1], passes)?);
                pipelines.lock().unwrap_or_else(PoisonError::into_inner).push(shown);
            }
            Ok(())
        })?;
        let mut pipelines = pipelines.into_inner().unwrap_or_else(PoisonError::into_inner);
        pipelines.sort_by(|one, other| one.0.cmp(&other.0));

        let (mut all_compiled, mut any_shown) = (true, false);
        for (address, target, old, new) in &pipelines {
            let sides = [
                (old.as_ref(), "BEFORE: "),
                (Some(new), if old.is_some() { "AFTER: " } else { "" }),
            ];
            let mut names: Vec<String> = Vec::new();
            for (compiled, role) in sides {
                if let Some(Err(why)) = compiled {
                    console::error(format!("{address}: {role}{why}"));
                    all_compiled = false;
                }
                for name in
                    compiled.into_iter().flatten().flatten().map(|it| executable_name(&it.name))
                {
                    if !names.contains(&name) && executable.is_none_or(|it| is_called(&name, it)) {
                        names.push(name);
                    }
                }
            }
            for name in names {
                let gap = if std::mem::replace(&mut any_shown, true) { "\n" } else { "" };
                writeln!(out, "{gap}; {}", printable(&format!("{address}:{name} ({target})")))?;
                self.write_shader(
                    old.as_ref().and_then(|it| named(it, &name)),
                    named(new, &name),
                    out,
                )?;
            }
        }
        ensure!(any_shown || !all_compiled, "`{}` has no such executable", self.shader);
        Ok(all_compiled)
    }

    /// The pipelines that are meant, and the executable if one is named.
    fn select(&self, workload: &Workload) -> Result<(Selection, Option<&str>)> {
        let split = self.shader.rsplit_once(':').map(|(pipeline, name)| (pipeline, Some(name)));
        for (pipeline, executable) in [(self.shader, None)].into_iter().chain(split) {
            let mut selection =
                Selection { patterns: vec![Pattern::new(pipeline)], ..<_>::default() };
            let mut addresses = workload.addresses(&selection)?;
            // A whole address does not also mean the pipelines whose names begin like it.
            if let Some(exact) = addresses.iter().find(|address| printable(address) == pipeline) {
                selection.patterns = vec![Pattern::exact(exact)];
                addresses.truncate(1);
            }
            if addresses.len() > FEW_PIPELINES && !self.all {
                let some = addresses[..FEW_PIPELINES].join("\n  ");
                bail!(
                    "`{pipeline}` matches {} pipelines. Name one, or add --all:\n  {some}\n  ...",
                    addresses.len()
                );
            }
            if !addresses.is_empty() {
                return Ok((selection, executable));
            }
        }
        let addresses = workload.addresses(&Selection::default())?;
        let names = addresses.iter().flat_map(|address| address.split(['/', '[']));
        bail!("no pipeline of the corpus matches `{}`{}", self.shader, suggest(self.shader, names))
    }

    fn write_shader(
        &self,
        before: Option<&Executable>,
        after: Option<&Executable>,
        out: &mut dyn Write,
    ) -> Result<()> {
        let Some(shown) = after.or(before) else { return Ok(()) };
        let (Some(before), Some(after)) = (before, after) else {
            let statistics =
                shown.statistics.iter().map(|it| format!("{}: {}", it.name, number(it.value)));
            for line in statistics.collect::<Vec<_>>().chunks(5) {
                writeln!(out, "; {}", printable(&line.join(", ")))?;
            }
            let listing = self.listing(shown)?;
            return Ok(listing.assembly.split('\n').try_for_each(|line| match line {
                "" => Ok(()),
                line => writeln!(out, "{}", printable(&line.replace('\t', "    "))),
            })?);
        };
        for new in after.lasting_statistics() {
            let old = before.statistics.iter().find(|old| old.name == new.name);
            if let Some(old) = old.filter(|old| old.value != new.value && old.name != "Hash") {
                writeln!(
                    out,
                    "; {}: {} -> {}",
                    printable(&new.name),
                    number(old.value),
                    number(new.value)
                )?;
            }
        }
        Ok(report::write_assembly_diff(
            &self.listing(before)?,
            &self.listing(after)?,
            self.color,
            out,
        )?)
    }

    fn listing(&self, executable: &Executable) -> Result<Listing> {
        let Some(wanted) = self.after_pass else {
            return listing(executable)
                .ok_or_else(|| anyhow::anyhow!("the compiler gives no assembly"));
        };
        let passes = executable.passes.iter().filter(|(name, _)| name == wanted || wanted == "all");
        let assembly: String =
            passes.map(|(name, text)| format!("; after {name}\n{text}\n")).collect();
        if assembly.is_empty() {
            let names: Vec<&str> =
                executable.passes.iter().map(|(name, _)| name.as_str()).collect();
            ensure!(!names.is_empty(), "the compiler does not show its passes");
            let hint = suggest(wanted, names.iter().copied());
            bail!("no pass is called `{wanted}`{hint}. There are: {}", names.join(", "));
        }
        Ok(Listing { assembly, pressure: Vec::new(), passes: Vec::new() })
    }
}

/// `frag` and `FS` will do for `fragment`, and `geometry` for `vertex + geometry`.
fn is_called(executable: &str, typed: &str) -> bool {
    holds_stage(executable, typed) || executable.split(" + ").any(|stage| stage.starts_with(typed))
}

fn number(value: Value) -> String {
    match value {
        Value::Unsigned(number) => number.to_string(),
        Value::Signed(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Bool(truth) => truth.to_string(),
    }
}
