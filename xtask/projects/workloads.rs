//! What the projects share: generated input, a checksum, and `PROGRAM --list` or `PROGRAM WORKLOAD...`.

/// Marsaglia's xorshift.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.next() >> 20) as usize % limit
    }
}

pub fn checksum(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks::<8>();
    let words = words.iter().map(|&word| u64::from_le_bytes(word)).chain(rest.iter().map(|&byte| u64::from(byte)));
    words.fold(bytes.len() as u64, |hash, word| (hash.rotate_left(5) ^ word).wrapping_mul(0x517c_c1b7_2722_0a95))
}

/// Does the work `times` times, and returns the last result.
pub fn repeat<T>(times: usize, mut work: impl FnMut() -> T) -> T {
    for _ in 1..times {
        std::hint::black_box(work());
    }
    work()
}

pub fn words(count: usize) -> Vec<String> {
    const LETTERS: &[u8] = b"eeettaaooiinnsshrdlcumwfgypbvk";
    let mut random = Random(7);
    let mut words = vec![String::new(); count];
    for word in &mut words {
        for _ in 0..2 + random.below(8) {
            word.push(char::from(LETTERS[random.below(LETTERS.len())]));
        }
    }
    words
}

/// Words of uneven frequency, with a few dates, addresses and accents.
pub fn prose(bytes: usize) -> String {
    const SEPARATORS: [&str; 6] = ["\n", ", ", " 1987-03-21 ", "@example.org ", " Émile ", ".\n\n"];
    let words = words(5000);
    let mut random = Random(11);
    let mut text = String::new();
    while text.len() < bytes {
        let vocabulary = 1 + random.below(words.len());
        text += &words[random.below(vocabulary)];
        text += SEPARATORS.get(random.below(40)).unwrap_or(&" ");
    }
    text
}

/// A name, and work that returns a checksum.
pub type Workload = (&'static str, fn() -> u64);

pub fn run(workloads: &[Workload]) {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    for (name, work) in workloads {
        if wanted == ["--list"] {
            println!("{name}");
        } else if wanted.iter().any(|wanted| wanted == name) {
            println!("{name} {:016x}", work());
        }
    }
}
