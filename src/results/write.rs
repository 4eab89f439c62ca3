//! Writes the results file: Fossilize's layout, with our columns at the end.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use super::{
    Column, Results, Row, Statistic, Status, Value, Verification, printable, spreadsheet_safe,
};

pub const NAME_SEPARATOR: &str = "; ";
const SUBGROUP_SIZE: &str = "Subgroup size";

/// RADV's order. Other statistics follow by name, so that the order in which shaders finish is not seen.
const LEADING_COLUMNS: [&str; 26] = [
    "Driver pipeline hash",
    "SGPRs",
    "VGPRs",
    "Spilled SGPRs",
    "Spilled VGPRs",
    "Code size",
    "LDS size",
    "Scratch size",
    "Subgroups per SIMD",
    "Combined inputs",
    "Combined outputs",
    "Hash",
    "Instructions",
    "Copies",
    "Branches",
    "Latency",
    "Inverse Throughput",
    "VMEM Clause",
    "SMEM Clause",
    "Pre-Sched SGPRs",
    "Pre-Sched VGPRs",
    "VALU",
    "SALU",
    "VMEM",
    "SMEM",
    "VOPD",
];

/// The errors of a compiler can be of any length, and a line of the file cannot.
const LONGEST_ERROR: usize = 4096;
/// It is repeated in every row.
const LONGEST_DAMAGE: usize = 200;

fn cut(text: &str, characters: usize) -> &str {
    text.char_indices().nth(characters).map_or(text, |(end, _)| &text[..end])
}

impl Results {
    /// The bytes depend on the rows alone, not on the order in which pipelines were added.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let (subgroup_size, mut others): (Vec<&Column>, Vec<&Column>) =
            self.columns.iter().partition(|column| column.heading == SUBGROUP_SIZE);
        others.sort_by_key(|column| {
            let place = LEADING_COLUMNS.iter().position(|&heading| heading == column.heading);
            (place.unwrap_or(usize::MAX), &column.heading)
        });
        let any_verified = (self.rows.iter())
            .any(|row| row.verification != Verification::NotRun || row.status == Status::Wrong);
        let shard = self.shard.map(|shard| shard.to_string()).unwrap_or_default();
        // One cause is enough to keep the file from passing the gate.
        let damage = self.provenance.damage.first().map_or("", |cause| cut(cause, LONGEST_DAMAGE));
        let reversed = others
            .iter()
            .filter(|column| column.statistic.better != Statistic::named(&column.heading).better);
        let reversed = Vec::from_iter(reversed.map(|column| column.heading.as_str()));
        let run = [
            ("More is better", reversed.join(NAME_SEPARATOR).into()),
            ("Filter", printable(&self.filter)),
            ("Shard", shard.into()),
            ("Damage", printable(damage)),
        ];
        let run = || run.iter().filter(|(_, text)| !text.is_empty());

        let mut out = Cells { csv: csv::Writer::from_writer(out), buffer: String::new() };
        out.texts([
            "Database",
            "Pipeline type",
            "Pipeline hash",
            "Executable name",
            SUBGROUP_SIZE,
        ])?;
        out.texts(others.iter().map(|column| column.heading.as_str()))?;
        out.texts(["Name", "Status", "Error", "Input hash", "Target", "Compiler"])?;
        out.texts(any_verified.then_some("Verification"))?;
        out.texts(run().map(|(heading, _)| *heading))?;
        out.end_row()?;

        for index in self.sorted_indices() {
            let row = self.row(index);
            out.texts([row.database, row.pipeline_type])?;
            out.plain(format_args!("{:016x}", row.pipeline_hash))?;
            out.texts([row.executable])?;
            out.value(subgroup_size.first().and_then(|column| column.get(index)))?;
            others.iter().try_for_each(|column| out.value(column.get(index)))?;
            out.texts([row.name, row.status.name(), cut(row.error, LONGEST_ERROR)])?;
            match self.known_input_hash(index) {
                Some(hash) => out.plain(format_args!("{hash:032x}"))?,
                None => out.texts([""])?,
            }
            out.texts([row.target, &self.compiler])?;
            out.texts(any_verified.then_some(row.verification.name()))?;
            out.texts(run().map(|(_, text)| text.as_ref()))?;
            out.end_row()?;
        }
        if self.is_empty() && self.shard.is_some() {
            // A shard that drew no shader still has to say which one it is.
            out.texts(std::iter::repeat_n("", 10 + others.len()))?;
            out.texts([self.compiler.as_str()])?;
            out.texts(run().map(|(_, text)| text.as_ref()))?;
            out.end_row()?;
        }
        out.csv.flush()
    }

    /// A pipeline's executables stay in the compiler's order.
    fn sorted_indices(&self) -> Vec<usize> {
        let mut indices: Vec<usize> = (0..self.len()).collect();
        indices.sort_by_key(|&index| {
            let Row { target, database, pipeline_hash, input_hash, .. } = self.row(index);
            (target, database, pipeline_hash, input_hash)
        });
        indices
    }
}

struct Cells<W: Write> {
    csv: csv::Writer<W>,
    buffer: String,
}

impl<W: Write> Cells<W> {
    fn texts<'a>(&mut self, texts: impl IntoIterator<Item = &'a str>) -> csv::Result<()> {
        texts.into_iter().try_for_each(|text| self.csv.write_field(&*spreadsheet_safe(text)))
    }

    fn plain(&mut self, cell: impl Display) -> csv::Result<()> {
        self.buffer.clear();
        write!(self.buffer, "{cell}").expect("a string takes any text");
        self.csv.write_field(&self.buffer)
    }

    fn value(&mut self, value: Option<Value>) -> csv::Result<()> {
        match value {
            None => self.texts([""]),
            Some(Value::Text(text)) => self.texts([text]),
            Some(Value::Integer(integer)) => self.integer(integer),
            Some(Value::Float(float)) => self.plain(float),
        }
    }

    /// Most of a file, and several times as quick as [`Display`].
    fn integer(&mut self, mut rest: u64) -> csv::Result<()> {
        let mut digits = [b'0'; 20];
        let length = rest.checked_ilog10().unwrap_or(0) as usize + 1;
        for digit in digits[..length].iter_mut().rev() {
            *digit += (rest % 10) as u8;
            rest /= 10;
        }
        self.csv.write_field(&digits[..length])
    }

    fn end_row(&mut self) -> csv::Result<()> {
        self.csv.write_record(None::<&str>)
    }
}
