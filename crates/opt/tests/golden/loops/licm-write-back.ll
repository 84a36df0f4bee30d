; passes: licm

; If the loop never stores, the word keeps its one byte that is not poison.
define i32 @first_byte(i32 %limit) {
entry:
  %word = alloca i32
  store i32 poison, ptr %word
  call void @set_byte(ptr %word)
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %is_beyond = icmp ugt i32 %i, %limit
  br i1 %is_beyond, label %update, label %latch

update:
  store i32 %i, ptr %word
  br label %latch

latch:
  %next = add i32 %i, 1
  %goes_on = icmp ult i32 %next, 100
  br i1 %goes_on, label %loop, label %exit

exit:
  %byte = load i8, ptr %word
  %wide = zext i8 %byte to i32
  ret i32 %wide
}

define void @set_byte(ptr captures(none) %place) {
  store i8 7, ptr %place
  ret void
}

define i32 @main() {
  %byte = call i32 @first_byte(i32 200)
  %status = sub i32 %byte, 7
  ret i32 %status
}
