; Once its parameter is replaced by the variable that every call passes, a function touches more than its arguments.
@written = global i32 0
@read = global i32 0

define internal void @set(ptr captures(none) %p, i32 %v) noinline memory(argmem: write) {
  store i32 %v, ptr %p
  ret void
}

define internal i32 @get(ptr %p) noinline nounwind willreturn memory(argmem: read) {
  %v = load i32, ptr %p
  ret i32 %v
}

define i32 @main() {
  store i32 1, ptr @written
  call void @set(ptr @written, i32 0)
  %first = load i32, ptr @written
  store i32 2, ptr @read
  %got = call i32 @get(ptr @read)
  store i32 3, ptr @read
  %second = xor i32 %got, 2
  %failures = or i32 %first, %second
  ret i32 %failures
}
