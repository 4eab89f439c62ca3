//! Runs a whole pipeline on one set of inputs: first the interpreter, then the machine.

use super::choices::Choices;
use super::emulator;
use super::evidence::Evidence;
use super::interpreter::cell::Trust;
use super::interpreter::program::Program;
use super::interpreter::{Effects, Environment, Stop, Visited};
use super::launch::{Dispatch, Fault, Launch, Outcome, Vertices};
use super::random::Random;
use super::shaders::Shaders;
use super::stages::fragment::{Routing, Shading};
use super::stages::geometry::Geometry;
use super::stages::tessellation::Patches;
use super::stages::{colors, compute, exports, fragment, geometry, stores, tessellation, vertex};
use super::verdict::Verdict;
use super::world::World;
use crate::isa::abi::{ABI_VERSION, Binary, HardwareStage, NggAbi};
use crate::pipeline::StageKind;

/// The code may take this many instructions for each of the interpreter's steps, as a loop over
/// the lanes does, and this many more.
const STEPS_PER_STEP: u64 = 100;
const SPARE_STEPS: u64 = 100_000;

/// One executable under test.
pub struct Subject<'a> {
    pub binary: &'a Binary,
    pub stages: Vec<StageKind>,
    machine: Option<emulator::Program<'a>>,
    pub evidence: Evidence,
    /// Whether the interpreter can run its stages.
    is_understood: bool,
    /// [`Outcome::sines`] of the last trial.
    sines: Vec<f32>,
}

impl<'a> Subject<'a> {
    pub fn new(shaders: &Shaders, binary: &'a Binary, seed: u64) -> Self {
        use StageKind::*;
        let has = |kind| shaders.pipeline.stage(kind).is_some();
        let mut stages = match binary.abi.stage {
            HardwareStage::Compute { .. } => vec![Compute],
            HardwareStage::Hull { .. } => vec![Vertex, TessellationControl],
            HardwareStage::Ngg(_) if has(TessellationControl) => {
                vec![TessellationEvaluation, Geometry]
            }
            HardwareStage::Ngg(_) => vec![Vertex, TessellationEvaluation, Geometry],
            HardwareStage::Fragment(_) => vec![Fragment],
        };
        stages.retain(|&kind| has(kind));
        let mut subject = Self {
            binary,
            stages,
            machine: None,
            evidence: Evidence::new(seed),
            is_understood: false,
            sines: Vec::new(),
        };
        if binary.abi.version != ABI_VERSION {
            subject.evidence.skip(format!("ABI version {}", binary.abi.version));
        } else if let Some(error) = subject.stages.iter().find_map(|&kind| shaders.error(kind)) {
            subject.evidence.skip(error);
        } else if subject.stages.is_empty() || has(Mesh) {
            subject.evidence.skip("an executable for none of the known stages");
        } else {
            subject.is_understood = matches!(binary.abi.wave_size, 32 | 64);
            subject.check_record(shaders);
            subject.machine = emulator::Program::new(binary)
                .map_err(|fault| subject.fail(fault, Trust::Sure))
                .ok();
        }
        subject
    }

    fn check_record(&mut self, shaders: &Shaders) {
        let abi = &self.binary.abi;
        let required = self
            .stages
            .iter()
            .find_map(|&kind| shaders.pipeline.stage(kind)?.required_subgroup_size);
        if let Some(required) = required.filter(|&size| size != abi.wave_size) {
            self.evidence.wrong("the wave size", None, required, abi.wave_size);
        }
        match (&abi.stage, shaders.get(StageKind::Compute), &shaders.pipeline.graphics) {
            (HardwareStage::Compute { workgroup_size }, Some(program), _)
                if *workgroup_size != program.workgroup_size =>
            {
                self.evidence.wrong(
                    "the workgroup size",
                    None,
                    format!("{:?}", program.workgroup_size),
                    format!("{workgroup_size:?}"),
                );
            }
            (HardwareStage::Fragment(fragment), _, Some(state))
                if state.sample_shading && state.samples > 1 && !fragment.per_sample =>
            {
                self.evidence.wrong("the shading rate", None, "each sample", "each pixel");
            }
            _ => {}
        }
    }

    fn programs<'s>(&self, shaders: &'s Shaders) -> Vec<&'s Program> {
        self.stages.iter().filter_map(|&kind| shaders.get(kind)).collect()
    }

    pub fn ngg(&self) -> Option<&'a NggAbi> {
        if let HardwareStage::Ngg(ngg) = &self.binary.abi.stage { Some(ngg) } else { None }
    }

    fn fail(&mut self, fault: Fault, doubt: Trust) {
        match fault {
            Fault::Unknown(what) => self.evidence.skip(what),
            Fault::Strayed(what) if doubt != Trust::Sure => {
                self.evidence.obstruct(format!(
                    "the shader's behaviour was undefined on every input, and {what}"
                ));
            }
            Fault::Illegal(what) | Fault::Strayed(what) => {
                self.evidence.wrong("execution", None, "no fault", what)
            }
        }
    }

    /// `None` if it cannot be interpreted, or not on these inputs.
    fn interpret<T>(
        &mut self,
        environment: &mut Environment,
        shaders: &Shaders,
        stages: impl Fn(&mut Environment) -> Result<T, Stop>,
    ) -> Option<(T, Effects)> {
        let result =
            self.is_understood.then(|| environment.executable(&self.programs(shaders), stages))?;
        match &result {
            Ok(_) => {}
            Err(Stop::OutOfWork) => self.evidence.obstruct("it ran too long on every input"),
            Err(Stop::Unknown(what)) => {
                self.is_understood = false;
                self.evidence.skip(what);
            }
        }
        result.ok()
    }

    /// Runs the code, and compares its stores and whatever `judge` does.
    fn emulate<T>(
        &mut self,
        shaders: &Shaders,
        world: &World,
        launch: &Launch,
        effects: &Effects,
        judge: impl FnOnce(&Outcome, &mut Evidence) -> T,
    ) -> Option<(Outcome, T)> {
        let machine = self.machine.as_ref().filter(|_| self.evidence.conclusion.is_none())?;
        let limit =
            STEPS_PER_STEP * effects.steps + SPARE_STEPS + u64::from(self.binary.code_size) * 4;
        let mut outcome = machine
            .run(shaders.pipeline, world, launch, limit)
            .map_err(|fault| self.fail(fault, effects.doubt))
            .ok()?;
        self.sines = std::mem::take(&mut outcome.sines);
        self.evidence.excuses_garbage = effects.doubt == Trust::Undefined;
        let judged = judge(&outcome, &mut self.evidence);
        stores::judge(
            effects,
            world,
            &outcome.writes,
            shaders.pipeline.robust_buffer_access,
            &mut self.evidence,
        );
        self.evidence.end_trial();
        self.evidence.conclusion.is_none().then_some((outcome, judged))
    }
}

/// A pipeline's executables in the order in which they run, which is at most one of each kind.
pub struct Subjects<'a> {
    pub shaders: &'a Shaders<'a>,
    pub compute: Option<Subject<'a>>,
    pub hull: Option<Subject<'a>>,
    pub ngg: Option<Subject<'a>>,
    pub fragment: Option<(Subject<'a>, Routing<'a>)>,
    pub fine_derivatives: bool,
}

/// What the interpreter says the executables do.
pub struct Trial {
    world: World,
    pub visited: Visited,
    pub work: u64,
    pub ran_out_of_work: bool,
    compute: Option<(Dispatch, Effects)>,
    hull: Option<(Patches, Effects)>,
    ngg: Option<(Geometry, Effects)>,
    fragment: Option<(Option<Shading>, Effects)>,
}

impl<'a> Subjects<'a> {
    pub fn all(&self) -> impl Iterator<Item = &Subject<'a>> {
        let fragment = self.fragment.as_ref().map(|(subject, _)| subject);
        [&self.compute, &self.hull, &self.ngg].into_iter().flatten().chain(fragment)
    }

    /// How near the trials since the last call came to showing a fault.
    pub fn take_suspicion(&mut self) -> f64 {
        let fragment = self.fragment.as_mut().map(|(subject, _)| subject);
        let all = [&mut self.compute, &mut self.hull, &mut self.ngg].into_iter().flatten();
        all.chain(fragment).map(|it| std::mem::take(&mut it.evidence.suspicion)).fold(0.0, f64::max)
    }

    /// [`Environment::hardware_sines`] for the inputs of the last trial.
    pub fn hardware_sines(&self) -> Vec<f32> {
        let sines = self.all().flat_map(|subject| &subject.sines).map(|sine| sine.abs());
        let mut sines: Vec<f32> = sines.collect();
        sines.sort_unstable_by(f32::total_cmp);
        sines
    }

    /// An executable cannot be checked without the one that feeds it, and a hull's outputs show
    /// only in the executable after it.
    pub fn verdict(&self, subject: &Subject) -> Verdict {
        let (earlier, later) = match subject.binary.abi.stage {
            HardwareStage::Compute { .. } => (vec![], None),
            HardwareStage::Hull { .. } => (vec![], self.ngg.as_ref()),
            HardwareStage::Ngg(_) => (vec![&self.hull], None),
            HardwareStage::Fragment(_) => (vec![&self.hull, &self.ngg], None),
        };
        let cause =
            earlier.into_iter().flatten().find_map(|earlier| earlier.evidence.conclusion.clone());
        match (subject.evidence.verdict(), cause, later.map(|later| later.evidence.verdict())) {
            (Verdict::Inconclusive(_), Some(Verdict::Skipped(what)), _)
            | (Verdict::Verified, _, Some(Verdict::Skipped(what))) => Verdict::Skipped(what),
            (Verdict::Inconclusive(_), Some(_), _) => {
                Verdict::Inconclusive("an earlier stage is wrong".to_owned())
            }
            (Verdict::Verified, _, Some(Verdict::Wrong(_) | Verdict::Inconclusive(_))) => {
                Verdict::Inconclusive("the stage that reads its outputs is not verified".to_owned())
            }
            (verdict, ..) => verdict,
        }
    }

    pub fn interpret(&mut self, choices: &Choices, hardware_sines: &[f32], work: u64) -> Trial {
        let (shaders, random) = (self.shaders, &mut Random::new(choices.seed.rotate_left(32)));
        let state = shaders.pipeline.graphics.as_ref();
        let environment = &mut Environment {
            robust_buffer_access: shaders.pipeline.robust_buffer_access,
            samples: state.map_or(1, |state| state.samples.clamp(1, 16)),
            fine_derivatives: self.fine_derivatives,
            hardware_sines,
            ..Environment::new(shaders.world(choices.seed), choices, work)
        };
        let draw = state.map(|state| vertex::draw(state, random)).unwrap_or_default();
        let compute = self.compute.as_mut().zip(shaders.get(StageKind::Compute)).and_then(
            |(subject, program)| {
                let (dispatch, wave_size) =
                    (compute::dispatch(random), subject.binary.abi.wave_size);
                subject.interpret(environment, shaders, |it| {
                    compute::interpret(it, program, dispatch, wave_size).map(|()| dispatch)
                })
            },
        );
        let hull = self.hull.as_mut().and_then(|subject| {
            let abi = &subject.binary.abi;
            let HardwareStage::Hull { patches_per_workgroup } = abi.stage else { return None };
            subject.interpret(environment, shaders, |it| {
                tessellation::control(it, shaders, draw, patches_per_workgroup, abi.wave_size)
            })
        });
        let ngg = self.ngg.as_mut().filter(|_| self.hull.is_some() == hull.is_some()).and_then(
            |subject| {
                let (abi, wave_size) = (subject.ngg()?, subject.binary.abi.wave_size);
                let patches = hull.as_ref().map(|(patches, _)| patches);
                subject.interpret(environment, shaders, |it| {
                    geometry::interpret(it, shaders, abi, wave_size, draw, patches)
                })
            },
        );
        let fragment = self
            .fragment
            .as_mut()
            .filter(|_| self.ngg.is_some() == ngg.is_some())
            .and_then(|(subject, routing)| {
                let (program, geometry) =
                    (shaders.get(StageKind::Fragment)?, ngg.as_ref().map(|(geometry, _)| geometry));
                subject.interpret(environment, shaders, |it| {
                    fragment::interpret(it, shaders, program, routing, geometry, draw.view_index)
                })
            });
        let mut visited = std::mem::take(&mut environment.visited);
        let finished = [compute.is_some(), hull.is_some(), ngg.is_some(), fragment.is_some()];
        let fragment_subject = self.fragment.as_ref().map(|(subject, _)| subject);
        let subjects =
            [self.compute.as_ref(), self.hull.as_ref(), self.ngg.as_ref(), fragment_subject];
        for subject in subjects
            .into_iter()
            .zip(finished)
            .filter_map(|(subject, finished)| subject.filter(|_| !finished))
        {
            subject.stages.iter().for_each(|&kind| visited[kind as usize].clear());
        }
        let (world, work_left) = (std::mem::take(&mut environment.world), environment.work_left);
        Trial {
            world,
            visited,
            work: work - work_left,
            ran_out_of_work: work_left == 0,
            compute,
            hull,
            ngg,
            fragment,
        }
    }

    /// Returns the blocks that ran while the two executors were compared.
    pub fn emulate(&mut self, trial: Trial) -> Visited {
        let (shaders, world) = (self.shaders, &trial.world);
        let mut compared = Vec::new();
        if let (Some(subject), Some((dispatch, effects))) = (&mut self.compute, &trial.compute) {
            subject
                .emulate(shaders, world, &Launch::Compute(*dispatch), effects, |_, _| ())
                .inspect(|_| compared.extend(&subject.stages));
        }
        let hull = self.hull.as_mut().zip(trial.hull).and_then(|(subject, (patches, effects))| {
            let judge = |outcome: &Outcome, evidence: &mut Evidence| {
                patches.judge(shaders, outcome, evidence)
            };
            subject
                .emulate(shaders, world, &patches.launch, &effects, judge)
                .inspect(|_| compared.extend(&subject.stages))
        });
        let ngg =
            self.ngg.as_mut().zip(trial.ngg).and_then(|(subject, (mut geometry, effects))| {
                if let Launch::Ngg { vertices: Vertices::Tessellated { off_chip, .. }, .. } =
                    &mut geometry.launch
                {
                    *off_chip = hull?.0.off_chip;
                }
                let abi = subject.ngg()?;
                let judge = |outcome: &Outcome, evidence: &mut Evidence| {
                    exports::judge(&geometry, shaders, abi, outcome, evidence)
                };
                let result = subject.emulate(shaders, world, &geometry.launch, &effects, judge)?;
                compared.extend(&subject.stages);
                (geometry.trust == Trust::Sure).then_some(result)
            });
        if let (
            Some((subject, routing)),
            Some((Some(shading), effects)),
            Some(program),
            Some(state),
        ) = (
            &mut self.fragment,
            trial.fragment,
            shaders.get(StageKind::Fragment),
            &shaders.pipeline.graphics,
        ) && (ngg.is_some() || !routing.is_private || self.ngg.is_none())
        {
            let launch = shading.launch(
                routing,
                ngg.as_ref().map(|(outcome, lanes)| (outcome, lanes)),
                &effects,
            );
            let judge = |outcome: &Outcome, evidence: &mut Evidence| {
                colors::judge(&shading, program, state, routing.fragment, outcome, evidence)
            };
            subject
                .emulate(shaders, world, &launch, &effects, judge)
                .inspect(|_| compared.extend(&subject.stages));
        }
        let (mut visited, mut all) = (Visited::default(), trial.visited);
        compared.into_iter().for_each(|kind: StageKind| {
            visited[kind as usize] = std::mem::take(&mut all[kind as usize])
        });
        visited
    }
}
