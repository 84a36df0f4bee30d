; Inlining, atomic loops and `sqrt` each split the entry block, which must keep its stack memory.
@seen = global double 4.0
@one = global i32 1

declare double @sqrt(double)

define internal i32 @branchy(i32 %x) alwaysinline {
  %c = icmp eq i32 %x, 0
  br i1 %c, label %a, label %b
a:
  store volatile double 9.0, ptr @seen
  br label %b
b:
  ret i32 %x
}

define i32 @main() {
  %n = load volatile i32, ptr @one
  %r = call i32 @branchy(i32 %n)
  %a = alloca i32
  store volatile i32 1, ptr %a
  %o = atomicrmw fadd ptr @seen, double 0.0 seq_cst
  %b = alloca i32
  %rest = atomicrmw fsub ptr @seen, double 0.0 seq_cst
  store volatile i32 2, ptr %b
  %s = call double @sqrt(double %o)
  %c = alloca i32
  store volatile i32 4, ptr %c
  store volatile double %s, ptr @seen
  %x = load volatile i32, ptr %a
  %y = load volatile i32, ptr %b
  %z = load volatile i32, ptr %c
  %xy = or i32 %x, %y
  %xyz = or i32 %xy, %z
  %bad = xor i32 %xyz, 7
  ret i32 %bad
}
