//! Prints the random program with the given number.

fn main() -> Result<(), &'static str> {
    let seed = std::env::args().nth(1).and_then(|seed| seed.parse().ok()).ok_or("usage: graver-random NUMBER")?;
    print!("{}", graver_random::program(seed));
    Ok(())
}
