//! The tables that follow a summary, as cells that text and Markdown both lay out.

use comfy_table::{
    Attribute, CellAlignment, Color, ContentLineStyle, LineStyle, Table, TableStyle,
};

use super::Block;
use crate::compare::{Conclusion, Measure, Pair, Spread, Totals, number, percent, percent_change};

const LONG_NAME: usize = 64;

/// The first column holds names, and the others figures.
pub struct Grid {
    pub headings: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// Rows that sum up the others.
    pub footer: Vec<Vec<Cell>>,
}

pub struct Cell {
    pub text: String,
    pub is_good: Option<bool>,
}

impl Cell {
    pub fn new(text: impl ToString) -> Self {
        Self { text: text.to_string(), is_good: None }
    }

    pub fn change(measure: &Measure, old: f64, new: f64) -> Self {
        if old == new {
            return Self::new(".");
        }
        Self {
            text: percent(percent_change(old, new)),
            is_good: Some(measure.statistic.is_improved_by(new - old)),
        }
    }
}

impl Grid {
    pub fn new(
        headings: impl IntoIterator<Item = impl ToString>,
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Self {
        let headings = headings.into_iter().map(|heading| heading.to_string()).collect();
        Self { headings, rows: rows.into_iter().collect(), footer: Vec::new() }
    }

    /// Empty if there are no rows.
    pub fn to_text(&self, color: bool) -> String {
        const STYLE: TableStyle = TableStyle::new()
            .header_lines(ContentLineStyle::none())
            .header_separator(LineStyle::none().fill('─'))
            .content_lines(ContentLineStyle::none());
        if self.rows.is_empty() {
            return String::new();
        }
        let mut table = Table::new();
        table.load_style(STYLE).force_no_tty();
        if color {
            table.enforce_styling();
        }
        let bold = |cell: comfy_table::Cell| cell.add_attribute(Attribute::Bold);
        let tinted = |cell: &Cell| match cell.is_good {
            Some(is_good) => comfy_table::Cell::new(&cell.text).fg(if is_good {
                Color::DarkGreen
            } else {
                Color::DarkRed
            }),
            None => comfy_table::Cell::new(&cell.text),
        };
        // Long names go last, so that the figures still line up where a terminal wraps the rows.
        let is_long = self.rows.iter().any(|row| row[0].text.len() > LONG_NAME);
        let arranged = |mut cells: Vec<comfy_table::Cell>| {
            cells.rotate_left(usize::from(is_long));
            cells
        };
        let headings = self.headings.iter().map(comfy_table::Cell::new);
        table.set_header(arranged(headings.map(bold).collect()));
        table.add_rows(self.rows.iter().map(|row| arranged(row.iter().map(tinted).collect())));
        table.add_rows(
            self.footer.iter().map(|row| arranged(row.iter().map(tinted).map(bold).collect())),
        );
        for column in
            table.column_iter_mut().skip(usize::from(!is_long)).take(self.headings.len() - 1)
        {
            column.set_cell_alignment(CellAlignment::Right);
        }
        table.trim_fmt() + "\n"
    }
}

/// For each application, its shaders and how many of them are affected.
pub fn application_sizes(block: &Block) -> Vec<[usize; 2]> {
    let mut sizes = vec![[0; 2]; block.diff.applications.len()];
    for (which, pairs) in [&block.diff.pairs, &block.diff.affected].into_iter().enumerate() {
        pairs.iter().for_each(|pair| sizes[pair.application as usize][which] += 1);
    }
    sizes
}

/// Each affected application's change, over all of its shaders.
pub fn applications(block: &Block) -> Grid {
    let diff = &block.diff;
    let row = |name: &str, [shaders, affected]: [usize; 2], totals: &dyn Fn(&Measure) -> Totals| {
        let changes = block
            .moved()
            .map(|measure| Cell::change(measure, totals(measure).before, totals(measure).after));
        [Cell::new(name), Cell::new(shaders), Cell::new(affected)]
            .into_iter()
            .chain(changes)
            .collect()
    };
    let sizes =
        application_sizes(block).into_iter().enumerate().filter(|(_, [_, affected])| *affected > 0);
    let rows = sizes.map(|(index, sizes)| {
        row(&diff.applications[index], sizes, &|measure| measure.by_application[index])
    });
    let names = block.moved().map(|measure| measure.statistic.name.as_str());
    let (all, affected) = (diff.pairs.len(), diff.affected.len());
    let footer = vec![
        row("All affected", [affected, affected], &|measure| measure.affected),
        row("Total", [all, affected], &|measure| measure.all),
    ];
    Grid {
        footer,
        ..Grid::new(["Application", "Shaders", "Affected"].into_iter().chain(names), rows)
    }
}

/// In how many shaders each statistic moved, and whether that is more than chance.
pub fn statistics(block: &Block) -> Grid {
    let row = |measure: &Measure| {
        let spread = Spread::new(measure, block.diff.affected.iter().copied());
        let interval = spread
            .interval_percent
            .map(|[low, high]| format!("{} to {}", percent(low), percent(high)));
        let is_good = match spread.conclusion {
            Conclusion::Helped => Some(true),
            Conclusion::Hurt => Some(false),
            Conclusion::Inconclusive | Conclusion::TooFew => None,
        };
        let counts = [measure.all.helped, measure.all.hurt].map(Cell::new);
        let conclusion = Cell { text: spread.conclusion.name().into(), is_good };
        let name = Cell::new(&measure.statistic.name);
        [name]
            .into_iter()
            .chain(counts)
            .chain([Cell::new(interval.unwrap_or(".".into())), conclusion])
            .collect()
    };
    Grid::new(
        ["Statistic", "Helped", "Hurt", "Mean change (95% interval)", "Conclusion"],
        block.moved().map(row),
    )
}

pub fn changes(block: &Block, title: &str, measure: &Measure, pairs: &[Pair]) -> Grid {
    let rows = pairs.iter().filter_map(|&pair| {
        let (old, new) = measure.values(pair)?;
        let change = Cell::change(measure, old, new);
        let delta = Cell {
            text: format!("{}{}", if new > old { "+" } else { "" }, number(new - old)),
            ..change
        };
        Some(vec![
            Cell::new(block.diff.shader(pair)),
            Cell::new(number(old)),
            Cell::new(number(new)),
            delta,
            change,
        ])
    });
    let title = format!("{title}: {}", measure.statistic.name);
    Grid::new([&title, "Before", "After", "Delta", "Change"], rows)
}

/// The most helped and the most hurt shaders, and those whose code changed with equal statistics.
pub fn highlights(block: &Block) -> Vec<Grid> {
    let [helped, hurt, _, (title, code_only)] = block.highlights();
    let lists = block
        .lead()
        .into_iter()
        .flat_map(|lead| [&helped, &hurt].map(|(title, pairs)| changes(block, title, lead, pairs)));
    let title = format!("{title} ({} of {})", code_only.len(), block.code_only().count());
    let code_only =
        Grid::new([title], code_only.iter().map(|&pair| vec![Cell::new(block.diff.shader(pair))]));
    lists.chain([code_only]).filter(|grid| !grid.rows.is_empty()).collect()
}
