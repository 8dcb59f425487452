//! Ratios beside their targets. Every target is one that is met, so a miss is a loss to look into.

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
    rows: Vec<(String, Vec<f64>, Target)>,
}

impl Report {
    /// Takes one ratio from each round.
    pub fn add(
        &mut self,
        name: impl Into<String>,
        ratios: impl IntoIterator<Item = f64>,
        target: Target,
    ) {
        self.rows.push((name.into(), ratios.into_iter().collect(), target));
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
}
