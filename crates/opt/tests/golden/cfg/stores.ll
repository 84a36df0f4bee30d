; passes: if-convert
define void @clamp(ptr %p, i32 %x) {
entry:
  %is_low = icmp slt i32 %x, 0
  br i1 %is_low, label %low, label %rest
low:
  %a = getelementptr i32, ptr %p, i64 1
  store i32 0, ptr %a
  br label %done
rest:
  %is_high = icmp sgt i32 %x, 255
  br i1 %is_high, label %high, label %middle
high:
  %b = getelementptr i32, ptr %p, i64 1
  store i32 255, ptr %b
  br label %done
middle:
  %c = getelementptr i32, ptr %p, i64 1
  store i32 %x, ptr %c
  br label %done
done:
  ret void
}
