//! The small plots that need no script.

use maud::{Markup, html};

use crate::compare::{Measure, Pair, percent, percent_change};
use crate::report::Series;
use crate::report::series::Curve;

/// The upper ends of the histogram's bins on each side of 0, in percent.
const BINS: [f64; 10] = [0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, f64::INFINITY];
const WIDTH: f64 = 160.0;
const HEIGHT: f64 = 36.0;

/// How many shaders moved by how much: falls to the left, rises to the right.
pub fn histogram(measure: &Measure, pairs: &[Pair]) -> Markup {
    let mut counts = [[0usize; BINS.len()]; 2];
    for (old, new) in pairs.iter().filter_map(|&pair| measure.changed_values(pair)) {
        let bin = BINS.partition_point(|&end| end < percent_change(old, new).abs());
        counts[usize::from(new > old)][bin] += 1;
    }
    let tallest = counts.as_flattened().iter().copied().max().unwrap_or(0) as f64;
    let step = WIDTH / (2 * BINS.len()) as f64;
    html! {
        svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label="Histogram of the changes" {
            @for (sign, counts) in [-1.0, 1.0].into_iter().zip(counts) {
                @for (bin, shaders) in counts.into_iter().enumerate().filter(|(_, shaders)| *shaders > 0) {
                    @let height = (shaders as f64 / tallest * (HEIGHT - 2.0)).max(1.5).round();
                    @let left = WIDTH / 2.0 + sign * (bin as f64 + 0.5) * step - step / 2.0 + 1.0;
                    @let from = bin.checked_sub(1).map_or(0.0, |below| BINS[below]);
                    rect.(super::tone(measure.statistic.is_improved_by(sign), sign)) x=(left) y=(HEIGHT - height) width=(step - 2.0) height=(height) rx="1" {
                        title {
                            (shaders) @if sign < 0.0 { " fell" } @else { " rose" } " by more than " (from) "%"
                            @if BINS[bin].is_finite() { ", up to " (BINS[bin]) "%" }
                        }
                    }
                }
            }
            path.axis d={ "M0 " (HEIGHT) "H" (WIDTH) "M" (WIDTH / 2.0) " 0V" (HEIGHT) } {}
        }
    }
}

pub fn curve(curve: &Curve, series: &Series) -> Markup {
    const MARGIN: f64 = 4.0;
    let height = 2.0 * HEIGHT;
    let step = (WIDTH - 2.0 * MARGIN) / series.commits.len() as f64;
    let place = |(index, level): (usize, f64)| {
        [MARGIN + index as f64 * step, MARGIN + (1.0 - level) * (height - 2.0 * MARGIN)]
            .map(|at| format!("{at:.1}"))
    };
    let points: Vec<[String; 2]> = curve.heights().enumerate().map(place).collect();
    let end = curve.points[curve.points.len() - 1];
    let tone = super::tone(curve.statistic.is_improved_by(end), end);
    html! {
        div.card {
            span.name { (curve.name) }
            span.change.(tone) { (percent(end)) }
            svg.curve.(tone) viewBox={ "0 0 " (WIDTH) " " (height) } role="img" aria-label="The change, commit by commit" {
                path.axis d={ "M0 " (points[0][1]) "H" (WIDTH) } {}
                polyline points=(points.iter().map(|point| point.join(",")).collect::<Vec<_>>().join(" ")) {}
                @for ((commit, [x, y]), change) in series.commits.iter().zip(&points[1..]).zip(&curve.points[1..]) {
                    circle cx=(x) cy=(y) r="2.5" { title { (commit.label) ": " (percent(*change)) } }
                }
            }
        }
    }
}
