#![no_main]

enum Shape {
    Dot,
    Circle { radius: u8 },
    Line(i16, i16),
}

fn size(shape: Shape, scale: Option<&u32>, label: &str) -> u32 {
    let pair = (label.len() as u32, -1i8);
    let extent = match shape {
        Shape::Dot => 0,
        Shape::Circle { radius } => radius as u32,
        Shape::Line(from, to) => (to - from) as u32,
    };
    extent * scale.copied().unwrap_or(1) + pair.0 // STOP
}

#[unsafe(no_mangle)]
extern "C" fn main() -> u32 {
    size(Shape::Line(-2, 5), None, "line") + size(Shape::Dot, Some(&2), "") + size(Shape::Circle { radius: 1 }, None, "")
}

// (gdb) backtrace
// #0  enums::size (
// (gdb) print shape
// = enums::Shape::Line(-2, 5)
// (gdb) print scale
// ::None
// (gdb) print label
// = "line"
// (gdb) info locals
// extent = 7
// pair = (4, -1)
