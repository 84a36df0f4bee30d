//! The plot of compile time against run time, as SVG.

use std::fmt::Write;

pub struct Point {
    pub series: &'static str,
    pub label: &'static str,
    /// Compile time and run time, relative to the baseline's.
    pub x: f64,
    pub y: f64,
}

const LEFT: f64 = 70.0;
const RIGHT: f64 = 690.0;
const TOP: f64 = 24.0;
const BOTTOM: f64 = 320.0;

/// The points of a series must be adjacent.
pub fn draw(points: &[Point]) -> String {
    let least_x = points.iter().map(|point| point.x).fold(1.0, f64::min) / 1.4;
    let most_y = points.iter().map(|point| point.y).fold(1.0, f64::max) + 0.25;
    let least_y = points.iter().map(|point| point.y).fold(1.0, f64::min) - 0.2;
    let across = |x: f64| LEFT + (RIGHT - LEFT) * (x / least_x).ln() / (1.4 / least_x).ln();
    let down = |y: f64| BOTTOM - (BOTTOM - TOP) * (y - least_y) / (most_y - least_y);

    let mut svg = String::from(concat!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 380" font-family="sans-serif" font-size="13" fill="#444">"##,
        "\n<title>Compile time against run time</title>\n",
        r##"<rect width="720" height="380" fill="#fff"/>"##,
        r#"<text x="380" y="366" text-anchor="middle">Compile time, relative to LLVM -O2</text>"#,
        r#"<text transform="translate(20 172) rotate(-90)" text-anchor="middle">Run time, relative to LLVM -O2</text>"#,
        "\n"
    ));
    for divisor in [1, 2, 5, 10, 20, 50, 100, 200].into_iter().filter(|&divisor| 1.0 / f64::from(divisor) > least_x) {
        let x = across(1.0 / f64::from(divisor));
        let label = if divisor == 1 { "1".into() } else { format!("1/{divisor}") };
        _ = writeln!(svg, r##"<path d="M{x:.1} {TOP}V{BOTTOM}" stroke="#e4e4e4"/>"##);
        _ = writeln!(svg, r#"<text x="{x:.1}" y="{}" text-anchor="middle">{label}</text>"#, BOTTOM + 18.0);
    }
    for value in (2..).map(|halves| f64::from(halves) / 2.0).take_while(|&value| value < most_y) {
        let y = down(value);
        _ = writeln!(svg, r##"<path d="M{LEFT} {y:.1}H{RIGHT}" stroke="#e4e4e4"/>"##);
        _ = writeln!(svg, r#"<text x="{}" y="{:.1}" text-anchor="end">{value:.1}</text>"#, LEFT - 8.0, y + 4.0);
    }
    for (series, color) in points.chunk_by(|a, b| a.series == b.series).zip(["#c2410c", "#1d4ed8"].iter().cycle()) {
        let line: Vec<String> =
            series.iter().map(|point| format!("{:.1},{:.1}", across(point.x), down(point.y))).collect();
        _ = writeln!(svg, r#"<polyline points="{}" fill="none" stroke="{color}" opacity="0.4"/>"#, line.join(" "));
        for (index, &Point { series, label, x, y }) in series.iter().enumerate() {
            // Neighbours can be close, so their labels take turns above and below.
            let x = across(x);
            let y = down(y);
            let shift = if index == 2 { 21.0 } else { -11.0 };
            _ = writeln!(svg, r#"<circle cx="{x:.1}" cy="{y:.1}" r="5" fill="{color}"/>"#);
            _ = writeln!(
                svg,
                r#"<text x="{x:.1}" y="{:.1}" text-anchor="middle" fill="{color}">{series} {label}</text>"#,
                y + shift
            );
        }
    }
    svg + "</svg>\n"
}
