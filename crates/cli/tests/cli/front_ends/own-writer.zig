// own-writer.bc is what Zig 0.17's own writer makes of this:
// zig build-obj -OReleaseFast -fstrip -fllvm -fPIC -target x86_64-linux-gnu -fno-emit-bin -femit-llvm-bc=unused.bc \
//     --verbose-llvm-bc=own-writer.bc own-writer.zig
threadlocal var calls: u32 = 0;

fn add(sum: *u32, text: []const u8) callconv(.auto) void {
    calls += 1;
    for (text) |byte| {
        if (byte == 0) {
            @branchHint(.cold);
            return;
        }
        _ = @atomicRmw(u32, sum, .Add, byte - '0', .seq_cst);
    }
}

fn main() callconv(.c) u32 {
    var sum: u32 = 0;
    add(&sum, "5678");
    add(&sum, "59");
    asm volatile ("" ::: .{ .memory = true });
    return sum + calls;
}

comptime {
    @export(&main, .{ .name = "main", .linkage = .weak });
}
