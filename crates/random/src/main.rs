//! Prints the random program with the given number.

const USAGE: &str = "usage: graver-random NUMBER [loops]";

fn main() -> Result<(), &'static str> {
    let seed = std::env::args().nth(1).and_then(|seed| seed.parse().ok()).ok_or(USAGE)?;
    let text = match std::env::args().nth(2).as_deref() {
        None => graver_random::program(seed),
        Some("loops") => graver_random::loop_program(seed),
        Some(_) => return Err(USAGE),
    };
    print!("{text}");
    Ok(())
}
