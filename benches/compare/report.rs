//! Ratios beside their targets, as a table and a chart.

use std::fmt::Write;

pub fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values.into_iter().collect(), 0.5)
}

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Default)]
pub struct Report {
    rows: Vec<(&'static str, Vec<f64>, Target)>,
}

impl Report {
    /// Takes one ratio from each round.
    pub fn add(
        &mut self,
        name: &'static str,
        ratios: impl IntoIterator<Item = f64>,
        target: Target,
    ) {
        self.rows.push((name, ratios.into_iter().collect(), target));
    }

    pub fn print(&self) {
        if !self.rows.is_empty() {
            println!("\n| Ratio | Median | Range | Target |\n|---|--:|--:|---|");
        }
        for (name, ratios, target) in &self.rows {
            let [min, ratio, max] = [0.0, 0.5, 1.0].map(|share| quantile(ratios.clone(), share));
            let (sign, bound, met) = match *target {
                Target::AtLeast(bound) => ("≥", bound, ratio >= bound),
                Target::AtMost(bound) => ("≤", bound, ratio <= bound),
            };
            let verdict = if met { "" } else { ", missed" };
            println!("| {name} | {ratio:.2} | {min:.2}–{max:.2} | {sign} {bound}{verdict} |");
        }
    }

    /// Draws the ratios where more is better.
    pub fn draw(&self, path: &str) -> anyhow::Result<()> {
        let bars = self.rows.iter().filter_map(|(name, ratios, target)| match *target {
            Target::AtLeast(bound) => Some((name, median(ratios.clone()), bound)),
            Target::AtMost(_) => None,
        });
        let x = |ratio: f64| (380.0 + 44.0 * (ratio / 0.125).log2()).round();
        let (mut body, mut y) = (String::new(), 44);
        for (name, ratio, bound) in bars {
            let (left, width, tick) = (x(0.125), x(ratio) - x(0.125), x(bound));
            let (line, label) = (y + 13, x(ratio).max(tick) + 6.0);
            writeln!(body, r#"<text x="370" y="{line}" text-anchor="end">{name}</text>"#)?;
            writeln!(
                body,
                r#"<rect x="{left}" y="{y}" width="{width}" height="18" fill="steelblue"/>"#
            )?;
            writeln!(body, r#"<path d="M{tick} {}v24" stroke="black" stroke-width="2"/>"#, y - 3)?;
            writeln!(body, r#"<text x="{label}" y="{line}">{ratio:.2}×</text>"#)?;
            y += 28;
        }
        let svg = format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 {y}" font-family="sans-serif" font-size="13">
<rect width="800" height="{y}" fill="white"/>
<text x="400" y="24" text-anchor="middle" font-weight="bold">Speed over the baseline (log scale; the black tick is the target)</text>
{body}</svg>
"#
        );
        Ok(std::fs::write(path, svg)?)
    }
}
