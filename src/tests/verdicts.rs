//! The verifier on the backend's code.

use std::path::Path;

use super::{backend, binaries, reports};
use crate::corpus::testing;
use crate::pipeline::Pipeline;
use crate::verify::Verdict;

/// Shares of the executables, and of their blocks.
struct Shares {
    verified: f64,
    executed: f64,
}

/// Fails if anything is wrong or skipped.
fn verify(pipelines: &[(String, Pipeline)], settings: &[(&str, &str)]) -> Shares {
    let mut backend = backend(settings);
    let (mut verified, mut count, mut executed, mut blocks) = (0, 0, 0, 0);
    for (name, pipeline) in pipelines {
        for report in reports(pipeline, &binaries(&mut backend, name, pipeline), 0) {
            match report.verdict {
                Verdict::Verified => verified += 1,
                Verdict::Inconclusive(why) => println!("{name}:{}: {why}", report.executable),
                verdict => panic!("{name}:{} with {settings:?}: {verdict:?}", report.executable),
            }
            count += 1;
            executed += report.coverage.executed;
            blocks += report.coverage.blocks;
        }
    }
    Shares {
        verified: f64::from(verified) / f64::from(count),
        executed: f64::from(executed) / f64::from(blocks),
    }
}

#[test]
fn the_fossils_verify() {
    let Some(pipelines) = testing::fossils() else { return };
    let Shares { verified, executed } = verify(&pipelines, &[]);
    assert!(verified >= 0.95 && executed >= 0.9, "{verified}, {executed}");
}

#[test]
fn a_sample_of_the_corpus_verifies() {
    let sample: Vec<_> = testing::builtin().into_iter().step_by(23).collect();
    let Shares { verified, executed } = verify(&sample, &[]);
    assert!(verified >= 0.95 && executed >= 0.9, "{verified}, {executed}");
}

#[test]
fn every_stage_verifies_in_both_wave_sizes() {
    let pipelines =
        testing::load_all(&[Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stages")]);
    for wave in ["32", "64"] {
        let Shares { verified, executed } = verify(&pipelines, &[("wave", wave)]);
        assert_eq!((verified, executed), (1.0, 1.0));
    }
}

#[test]
fn random_shaders_verify() {
    assert_eq!(verify(&testing::load_all(&["random:0..75".into()]), &[]).verified, 1.0);
}

#[test]
fn random_shaders_verify_when_they_spill_in_wave32() {
    let settings = [("wave", "32"), ("ra.max-vgprs", "32"), ("ra.max-sgprs", "48")];
    assert_eq!(verify(&testing::load_all(&["random:75..105".into()]), &settings).verified, 1.0);
}
