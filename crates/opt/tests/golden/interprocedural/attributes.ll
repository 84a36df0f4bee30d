; level: O2
; not interpreted: only the attributes and the calls that are left matter

declare void @use(ptr)
declare i64 @strlen(ptr) nobuiltin
@word = constant [4 x i8] c"abc\00"

define internal void @protected() sspstrong {
  %a = alloca [32 x i8]
  call void @use(ptr %a)
  ret void
}

define void @opted_out() {
  call void @protected()
  ret void
}

define void @strengthened() ssp {
  call void @protected()
  ret void
}

define internal void @freestanding(ptr %p) "no-builtins" {
  call void @use(ptr %p)
  ret void
}

define void @keeps_the_call(ptr %p) {
  call void @freestanding(ptr %p)
  ret void
}

define void @forces_the_body(ptr %p) {
  call void @freestanding(ptr %p) alwaysinline
  ret void
}

define i64 @declared_no_builtin() {
  %n = call i64 @strlen(ptr @word)
  ret i64 %n
}

define i64 @called_as_builtin() {
  %n = call i64 @strlen(ptr @word) builtin
  ret i64 %n
}

define internal i64 @choose(i32 %x) {
entry:
  switch i32 %x, label %join [ i32 0, label %a  i32 1, label %b  i32 2, label %c ]
a:
  br label %join
b:
  br label %join
c:
  br label %join
join:
  %r = phi i64 [ 0, %entry ], [ 90000000001, %a ], [ 70000000003, %b ], [ 80000000002, %c ]
  ret i64 %r
}

define i64 @without_tables(i32 %x) "no-jump-tables"="true" {
  %r = call i64 @choose(i32 %x)
  ret i64 %r
}

define float @denormal() "denormal-fp-math"="preserve-sign,preserve-sign" {
  %sum = fadd float 0x36A0000000000000, 0x36A0000000000000
  ret float %sum
}
