//! Regular expressions, JSON, Rust's syntax, Markdown and the standard collections.

#[path = "../../workloads.rs"]
mod workloads;

use std::collections::{BTreeMap, HashMap};

use quote::ToTokens;
use regex::Regex;
use workloads::{Random, checksum, prose, repeat, words};

#[derive(serde::Serialize, serde::Deserialize)]
struct Record {
    id: u64,
    name: String,
    score: f64,
    tags: Vec<String>,
    parent: Option<u32>,
    point: (i32, i32),
}

fn records() -> Vec<Record> {
    let words = words(1000);
    let mut random = Random(3);
    let mut records = Vec::new();
    for id in 0..3000 {
        let first = random.below(990);
        records.push(Record {
            id,
            name: format!("{} \"{}\"", words[random.below(1000)], words[random.below(1000)]),
            score: random.below(1 << 20) as f64 / 977.0,
            tags: words[first..first + random.below(4)].to_vec(),
            parent: id.is_multiple_of(3).then_some(id as u32 / 3),
            point: (random.next() as i32, random.below(99) as i32),
        });
    }
    records
}

fn write_json() -> u64 {
    let records = records();
    checksum(&repeat(150, || serde_json::to_vec(&records).unwrap()))
}

fn read_json() -> u64 {
    let text = serde_json::to_string(&records()).unwrap();
    let records = repeat(70, || serde_json::from_str::<Vec<Record>>(&text).unwrap());
    records.iter().map(|record| record.id + record.score as u64 + record.name.len() as u64).sum()
}

fn json_values() -> u64 {
    let text = serde_json::to_string(&records()).unwrap();
    checksum(repeat(20, || serde_json::from_str::<serde_json::Value>(&text).unwrap().to_string()).as_bytes())
}

fn search_regexes() -> u64 {
    const PATTERNS: [&str; 5] = [
        r"[a-z]+@[a-z]+\.org",
        r"(\d{4})-(\d\d)-(\d\d)",
        r"(?i)émile|tea|hat|nose",
        r"\b(\w+)ing\b",
        r"([a-z]+), ([a-z]+)",
    ];
    let text = prose(2 << 20);
    let mut total = 0;
    for regex in PATTERNS.map(|pattern| Regex::new(pattern).unwrap()) {
        for captures in regex.captures_iter(&text) {
            total += captures.iter().flatten().map(|found| found.start() as u64).sum::<u64>();
        }
    }
    total
}

fn build_regexes() -> u64 {
    let patterns = (0..60).map(|i| format!(r"(?i)\w{{{}}}\s+(\p{{Greek}}|foo{i}|[^x-z])+", 1 + i % 9));
    patterns.filter(|pattern| Regex::new(pattern).unwrap().is_match("abcdefghij k")).count() as u64
}

fn parse_rust() -> u64 {
    let source = include_str!("main.rs").lines().skip(1).collect::<Vec<_>>().join("\n").repeat(6);
    checksum(repeat(20, || syn::parse_file(&source).unwrap().into_token_stream().to_string()).as_bytes())
}

fn render_markdown() -> u64 {
    let mut random = Random(5);
    let mut markdown = String::new();
    for line in prose(500_000).lines() {
        markdown += &match random.below(9) {
            0 => format!("## {line}\n"),
            1 => format!("- *{line}* and `x < y`\n"),
            2 => format!("> [{line}](http://a.b/c)\n"),
            _ => format!("{line}\n"),
        };
    }
    let html = repeat(40, || {
        let mut html = String::new();
        pulldown_cmark::html::push_html(&mut html, pulldown_cmark::Parser::new(&markdown));
        html
    });
    checksum(html.as_bytes())
}

fn count_words() -> u64 {
    let text = prose(1 << 20);
    repeat(20, || {
        let mut counts = HashMap::<&str, u64>::new();
        for word in text.split_whitespace() {
            *counts.entry(word).or_default() += 1;
        }
        counts.values().map(|count| count * count).sum()
    })
}

fn trees_and_sorts() -> u64 {
    let mut random = Random(9);
    let mut tree = BTreeMap::new();
    for step in 0..600_000u64 {
        let key = random.below(20_000);
        if step.is_multiple_of(3) {
            tree.remove(&key);
        } else {
            tree.insert(key, step);
        }
    }
    let mut total = tree.values().sum::<u64>();
    for _ in 0..12 {
        let mut pairs: Vec<(u32, u32)> = (0..100_000).map(|index| (random.next() as u32, index)).collect();
        let mut keys: Vec<u32> = pairs.iter().map(|&(key, _)| key).collect();
        pairs.sort();
        keys.sort_unstable();
        total += u64::from(pairs[500].1) + u64::from(keys[900]);
    }
    total
}

fn main() {
    workloads::run(&[
        ("json-write", write_json),
        ("json-read", read_json),
        ("json-value", json_values),
        ("regex-search", search_regexes),
        ("regex-build", build_regexes),
        ("syn", parse_rust),
        ("markdown", render_markdown),
        ("hash-map", count_words),
        ("btree-sort", trees_and_sorts),
    ]);
}
