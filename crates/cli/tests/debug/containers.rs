use std::hint::black_box;

enum Event {
    Quit,
    Move { x: i32, y: i32 },
}

#[inline(never)]
fn stop(round: u8) {
    black_box(round); // STOP
}

#[inline(never)]
fn handle(words: [u64; 4], count: u32) -> usize {
    let numbers: Vec<u32> = (1..=count).collect();
    let event = black_box(if count > 0 { Event::Move { x: 3, y: -4 } } else { Event::Quit });
    let limit = Some(count + 1);
    stop(1);
    black_box((&event, &words));
    black_box(numbers).len() + limit.unwrap_or(count) as usize
}

fn main() {
    handle(black_box([5, 6, 7, 8]), black_box(3));
}

// (gdb) up
// (gdb) print numbers
// Vec(size=3) = {1, 2, 3}
// (gdb) print event
// Move{x: 3, y: -4}
// (gdb) print words
// [5, 6, 7, 8]
