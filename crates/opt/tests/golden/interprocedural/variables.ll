; passes: global-opt
@passed = internal global [2 x i32] [i32 1, i32 2]
@passed_on_and_written = internal global i32 3
@returned = internal global i32 4
@chosen = internal global i32 5
@chosen_and_written = internal global i32 6

define internal i32 @read(ptr %p) {
  %v = load i32, ptr %p
  ret i32 %v
}

define internal i32 @read_second(ptr %p) {
  %second = getelementptr i32, ptr %p, i64 1
  %v = call i32 @read(ptr %second)
  ret i32 %v
}

define internal void @write(ptr %p) {
  store i32 7, ptr %p
  ret void
}

define internal void @pass_on(ptr %p) {
  call void @write(ptr %p)
  ret void
}

define internal ptr @same(ptr %p) {
  ret ptr %p
}

define i32 @user(i1 %c, ptr %other) {
  %a = call i32 @read_second(ptr @passed)
  call void @pass_on(ptr @passed_on_and_written)
  %p = call ptr @same(ptr @returned)
  store i32 %a, ptr %p
  %from = select i1 %c, ptr @chosen, ptr %other
  %b = load i32, ptr %from
  %to = select i1 %c, ptr @chosen_and_written, ptr %other
  store i32 %b, ptr %to
  ret i32 %b
}
