//! The flags of shader-db's `report-fossil.py` and `report.py`, spelled as their users type them.

use clap::Args;

use crate::compare::Options;
use crate::report::{HelpedHurt, Rankings, View};

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "As in shader-db's scripts")]
pub struct ShaderDb {
    /// Compare only these applications
    #[arg(long, value_name = "NAME", num_args = 1..)]
    pub apps: Vec<String>,
    /// List the largest relative changes, in these statistics or in all
    #[arg(long, value_name = "STAT", num_args = 0.., value_delimiter = ',')]
    rel_changes: Option<Vec<String>>,
    /// List the largest absolute changes
    #[arg(long, value_name = "STAT", num_args = 0.., value_delimiter = ',')]
    abs_changes: Option<Vec<String>>,
    /// List large relative changes in small shaders
    #[arg(long, value_name = "STAT", num_args = 0.., value_delimiter = ',')]
    rel_small_changes: Option<Vec<String>>,
    /// List the affected shaders, smallest first
    #[arg(long)]
    affected: bool,
    /// List the affected applications
    #[arg(long)]
    affected_apps: bool,
    /// List the first file's worst shaders; needs no second file
    #[arg(long, value_name = "STAT", num_args = 0.., value_delimiter = ',')]
    worst: Option<Vec<String>>,
    /// List the first file's best shaders; needs no second file
    #[arg(long, value_name = "STAT", num_args = 0.., value_delimiter = ',')]
    best: Option<Vec<String>>,
    /// Leave out the tables that follow the summary
    #[arg(long)]
    hide_table: bool,

    /// For each statistic, list the helped and hurt shaders and their spread [default for logs]
    #[arg(long)]
    helped_hurt: bool,
    /// As --helped-hurt, for these statistics
    #[arg(short, long, value_name = "STAT,…", value_delimiter = ',')]
    measurements: Vec<String>,
    /// As --helped-hurt, without the lists of shaders
    #[arg(short, long)]
    summary_only: bool,
    /// As --helped-hurt, without the statistics that did not move
    #[arg(short, long)]
    changes_only: bool,
    /// As --helped-hurt, counting the shaders whose number of loops changed too
    #[arg(long)]
    ignore_loops: bool,
    /// Compare only this stage, such as `fragment` or `FS SIMD8`
    #[arg(short = 'S', long)]
    stage: Option<String>,
}

impl ShaderDb {
    pub fn narrow(&self, options: &mut Options) {
        options.applications.clone_from(&self.apps);
        options.stage.clone_from(&self.stage);
    }

    pub fn arrange(&self, view: &mut View) {
        let Self { summary_only, changes_only, ignore_loops, .. } = *self;
        let flags = [self.helped_hurt, summary_only, changes_only, ignore_loops];
        view.helped_hurt = (flags.contains(&true) || !self.measurements.is_empty())
            .then_some(HelpedHurt { summary_only, changes_only, ignore_loops });
        view.stats.extend_from_slice(&self.measurements);
        view.hide_tables = self.hide_table;
        view.rankings = Rankings {
            relative: self.rel_changes.clone(),
            absolute: self.abs_changes.clone(),
            relative_for_size: self.rel_small_changes.clone(),
            affected_shaders: self.affected,
            affected_applications: self.affected_apps,
            worst: self.worst.clone(),
            best: self.best.clone(),
        };
    }

    /// Whether there is something to say about a single file.
    pub fn ranks_one_side(&self) -> bool {
        self.worst.is_some() || self.best.is_some()
    }
}
