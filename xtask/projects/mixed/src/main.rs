//! Parsers, maps, graphs, SIMD, numerics, an asynchronous runtime and an interpreter.

#[path = "../../workloads.rs"]
mod workloads;

use std::fmt::Write;
use std::hint::black_box;

use workloads::{Random, checksum, prose, repeat, words};

fn read_csv() -> u64 {
    let words = words(1000);
    let mut random = Random(1);
    let mut table = String::from("id,name,note,amount\n");
    for id in 0..20_000 {
        let name = &words[random.below(1000)];
        let note = &words[random.below(1000)];
        writeln!(table, "{id},{name},\"{note}, {name}\",{}.25", random.below(9999)).unwrap();
    }
    repeat(60, || {
        let mut total = 0.0;
        for record in csv::Reader::from_reader(table.as_bytes()).records() {
            let record = record.unwrap();
            total += record[3].parse::<f64>().unwrap() + record[2].len() as f64;
        }
        total as u64
    })
}

fn read_xml() -> u64 {
    let mut text = String::from("<book>");
    for (number, line) in prose(400_000).lines().enumerate() {
        write!(text, "<line n=\"{number}\" lang='en'><b>a &amp; b</b>{line}<br/></line>").unwrap();
    }
    text += "</book>";
    repeat(120, || {
        let document = roxmltree::Document::parse(&text).unwrap();
        document.descendants().filter_map(|node| node.attribute("n")).map(|number| number.len() as u64).sum()
    })
}

fn read_http() -> u64 {
    let mut request = String::from("GET /a/rather/long/path?with=query&and=more HTTP/1.1\r\n");
    for pair in words(24).chunks(2) {
        write!(request, "X-{}: {}\r\n", pair[0], pair[1].repeat(5)).unwrap();
    }
    request += "\r\n";
    repeat(1_500_000, || {
        let mut headers = [httparse::EMPTY_HEADER; 16];
        httparse::Request::new(&mut headers).parse(black_box(request.as_bytes())).unwrap().unwrap() as u64
    })
}

fn index_map() -> u64 {
    let mut random = Random(2);
    let mut map = indexmap::IndexMap::<u64, u64>::new();
    for step in 0..6_000_000 {
        let key = random.below(30_000) as u64;
        if step % 4 == 0 {
            map.swap_remove(&key);
        } else {
            *map.entry(key).or_default() += step;
        }
    }
    map.values().sum()
}

fn shortest_paths() -> u64 {
    let mut random = Random(3);
    let mut graph = petgraph::Graph::<(), u64>::new();
    let nodes: Vec<_> = (0..5000).map(|_| graph.add_node(())).collect();
    for _ in 0..30_000 {
        graph.add_edge(nodes[random.below(5000)], nodes[random.below(5000)], random.below(100) as u64);
    }
    let mut total = 0;
    for &start in &nodes[..150] {
        total += petgraph::algo::dijkstra(&graph, start, None, |edge| *edge.weight()).values().sum::<u64>();
        total += petgraph::algo::tarjan_scc(&graph).len() as u64;
    }
    total
}

fn validate_utf8() -> u64 {
    let text = prose(1 << 16);
    repeat(120_000, || simdutf8::basic::from_utf8(black_box(text.as_bytes())).unwrap().len() as u64)
}

fn crc32() -> u64 {
    let text = prose(1 << 12);
    repeat(1_000_000, || crc32fast::hash(black_box(text.as_bytes())).into())
}

fn transforms() -> u64 {
    use glam::{Mat4, Quat, Vec3};
    let mut points: Vec<Vec3> = (0..1000).map(|i| Vec3::new(i as f32, (i % 7) as f32, 1.0)).collect();
    let turn = Quat::from_xyzw(0.1, 0.2, 0.3, 0.9).normalize();
    let mut rotation = Quat::IDENTITY;
    for _ in 0..25_000 {
        rotation = (rotation * turn).normalize();
        let matrix = Mat4::from_rotation_translation(rotation, Vec3::X).inverse();
        for point in &mut points {
            *point = matrix.transform_point3(*point).cross(Vec3::Y).lerp(*point, 0.5).normalize_or_zero();
        }
    }
    points.iter().map(|point| u64::from(point.x.to_bits())).sum()
}

fn arrays() -> u64 {
    use ndarray::{Array2, Axis, s};
    let mut grid = Array2::from_shape_fn((128, 128), |(row, column)| ((row * 31 + column * 17) % 64) as f64);
    let mut total = 0.0;
    for _ in 0..1000 {
        let across = &grid.slice(s![1..-1, ..-2]) + &grid.slice(s![1..-1, 2..]);
        let mean = (across + grid.slice(s![..-2, 1..-1]) + grid.slice(s![2.., 1..-1])) * 0.25;
        grid.slice_mut(s![1..-1, 1..-1]).assign(&mean);
        total += grid.t().dot(&grid).sum_axis(Axis(0)).mapv(f64::sqrt).sum();
    }
    total as u64
}

fn decimals() -> u64 {
    use rust_decimal::Decimal;
    let mut random = Random(4);
    let mut total = Decimal::ZERO;
    for _ in 0..2_500_000 {
        let price = Decimal::new(random.below(1_000_000) as i64, 2);
        let rate = Decimal::new(1 + random.below(9999) as i64, 4);
        total += (price * rate + price / rate).round_dp(2);
    }
    checksum(total.to_string().as_bytes())
}

fn channels() -> u64 {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async {
        let (sender, mut receiver) = tokio::sync::mpsc::channel::<u64>(16);
        for _ in 0..50 {
            let sender = sender.clone();
            tokio::spawn(async move {
                for message in 0..40_000 {
                    sender.send(message).await.unwrap();
                }
            });
        }
        drop(sender);
        let mut total = 0;
        while let Some(message) = receiver.recv().await {
            total += message;
        }
        total
    })
}

fn script() -> u64 {
    const SOURCE: &str = "
        fn fib(n) { if n < 2 { n } else { fib(n - 1) + fib(n - 2) } }
        let sieve = [];
        sieve.pad(200000, true);
        let count = 0;
        for p in 2..200000 {
            if !sieve[p] { continue; }
            count += 1;
            for multiple in range(2 * p, 200000, p) { sieve[multiple] = false; }
        }
        let names = #{};
        for i in 0..50000 { names[`key${i % 500}`] = i; }
        fib(26) + count + names.len()";
    rhai::Engine::new().set_max_call_levels(64).eval::<i64>(SOURCE).unwrap() as u64
}

fn main() {
    workloads::run(&[
        ("csv", read_csv),
        ("roxmltree", read_xml),
        ("httparse", read_http),
        ("indexmap", index_map),
        ("petgraph", shortest_paths),
        ("simdutf8", validate_utf8),
        ("crc32fast", crc32),
        ("glam", transforms),
        ("ndarray", arrays),
        ("rust_decimal", decimals),
        ("tokio", channels),
        ("rhai", script),
    ]);
}
