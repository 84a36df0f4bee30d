//! Summaries of ratios.

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// The worst of ratios of costs.
pub fn largest(ratios: &[f64]) -> f64 {
    ratios.iter().copied().fold(0.0, f64::max)
}

/// Named ratios of costs, as three cells of a table: their mean, the worst with its name, and the best with its name.
pub fn summary(named: &[(String, f64)]) -> String {
    let ratios: Vec<f64> = named.iter().map(|&(_, ratio)| ratio).collect();
    let mut sorted = named.to_vec();
    sorted.sort_by(|a, b| a.1.total_cmp(&b.1));
    let cell = |(name, ratio): &(String, f64)| format!("{ratio:.2} ({name})");
    format!("{:.2} | {} | {}", geometric_mean(&ratios), cell(&sorted[sorted.len() - 1]), cell(&sorted[0]))
}
