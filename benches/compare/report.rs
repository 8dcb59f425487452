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

impl Target {
    /// The sign, the bound, and whether `ratio` meets it.
    fn judge(self, ratio: f64) -> (&'static str, f64, bool) {
        match self {
            Self::AtLeast(bound) => ("≥", bound, ratio >= bound),
            Self::AtMost(bound) => ("≤", bound, ratio <= bound),
        }
    }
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
            let (sign, bound, met) = target.judge(ratio);
            let verdict = if met { "" } else { ", missed" };
            println!("| {name} | {ratio:.2} | {min:.2}–{max:.2} | {sign} {bound}{verdict} |");
        }
    }

    pub fn draw(&self, path: &str) -> anyhow::Result<()> {
        let x = |ratio: f64| (470.0 + 44.0 * ratio.log2()).round();
        let (mut body, mut y, one) = (String::new(), 44, x(1.0));
        for (name, ratios, target) in &self.rows {
            let ratio = median(ratios.clone());
            let (sign, bound, met) = target.judge(ratio);
            let (left, width) = (one.min(x(ratio)), (x(ratio) - one).abs());
            let (line, colour) = (y + 13, if met { "steelblue" } else { "crimson" });
            writeln!(body, r#"<text x="360" y="{line}" text-anchor="end">{name}</text>"#)?;
            writeln!(
                body,
                r#"<rect x="{left}" y="{y}" width="{width}" height="18" fill="{colour}"/>"#
            )?;
            writeln!(
                body,
                r#"<path d="M{} {}v24" stroke="black" stroke-width="2"/>"#,
                x(bound),
                y - 3
            )?;
            writeln!(
                body,
                r#"<text x="760" y="{line}" text-anchor="end" fill="{colour}">{ratio:.2}×</text>"#
            )?;
            writeln!(body, r#"<text x="775" y="{line}">{sign} {bound}</text>"#)?;
            y += 28;
        }
        let svg = format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 840 {y}" font-family="sans-serif" font-size="13">
<rect width="840" height="{y}" fill="white"/>
<text x="420" y="24" text-anchor="middle" font-weight="bold">Ratios from 1× on a log scale. A tick is the target; red is a miss.</text>
<path d="M{one} 36V{y}" stroke="silver"/>
{body}</svg>
"#
        );
        println!("\nThe chart is in {path}");
        Ok(std::fs::write(path, svg)?)
    }
}
