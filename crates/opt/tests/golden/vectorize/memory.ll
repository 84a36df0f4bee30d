; passes: vectorize, combine, dce, simplify-cfg

target triple = "aarch64-unknown-linux-gnu"

@numbers = global [64 x i32] [i32 2, i32 10, i32 18, i32 -3, i32 5, i32 13, i32 -8, i32 0, i32 8, i32 16, i32 -5, i32 3, i32 11, i32 19, i32 -2, i32 6, i32 14, i32 -7, i32 1, i32 9, i32 17, i32 -4, i32 4, i32 12, i32 -9, i32 -1, i32 7, i32 15, i32 -6, i32 2, i32 10, i32 18, i32 -3, i32 5, i32 13, i32 -8, i32 0, i32 8, i32 16, i32 -5, i32 3, i32 11, i32 19, i32 -2, i32 6, i32 14, i32 -7, i32 1, i32 9, i32 17, i32 -4, i32 4, i32 12, i32 -9, i32 -1, i32 7, i32 15, i32 -6, i32 2, i32 10, i32 18, i32 -3, i32 5, i32 13]

; Two interleaved groups.
define void @swap_pairs(ptr noalias %to, i4 %last) #0 {
entry:
  %n = zext i4 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %even = shl i64 %i, 1
  %odd = add i64 %even, 1
  %x.at = getelementptr i32, ptr @numbers, i64 %even
  %x = load i32, ptr %x.at
  %y.at = getelementptr i32, ptr @numbers, i64 %odd
  %y = load i32, ptr %y.at
  %sum = add i32 %x, %y
  %difference = sub i32 %x, %y
  %to.at = getelementptr i32, ptr %to, i64 %even
  store i32 %sum, ptr %to.at
  %other.at = getelementptr i32, ptr %to, i64 %odd
  store i32 %difference, ptr %other.at
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done
done:
  ret void
}

; What is stored stays in a register for the next vector.
define void @comb(i5 %last) #0 {
entry:
  %n = zext i5 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %x.at = getelementptr i32, ptr @numbers, i64 %i
  %x = load i32, ptr %x.at
  %y = xor i32 %x, 5
  %ahead = add i64 %i, 4
  %to.at = getelementptr i32, ptr @numbers, i64 %ahead
  store i32 %y, ptr %to.at
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done
done:
  ret void
}

; Each iteration needs the one before.
define void @running_total(i5 %last) #0 {
entry:
  %n = zext i5 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %x.at = getelementptr i32, ptr @numbers, i64 %i
  %x = load i32, ptr %x.at
  %y = xor i32 %x, 5
  %ahead = add i64 %i, 1
  %to.at = getelementptr i32, ptr @numbers, i64 %ahead
  store i32 %y, ptr %to.at
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done
done:
  ret void
}

; Vectors are for a stride of one.
define void @unknown_stride(i1 %is_wide, i5 %last) #0 {
entry:
  %n = zext i5 %last to i64
  %stride = select i1 %is_wide, i64 2, i64 1
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %index = mul i64 %i, %stride
  %x.at = getelementptr i32, ptr @numbers, i64 %index
  %x = load i32, ptr %x.at
  %y = add i32 %x, 1
  store i32 %y, ptr %x.at
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done
done:
  ret void
}

; Vectors are for indices that are not negative.
define void @wrapped_index(i3 %first, i5 %last) #0 {
entry:
  %n = zext i5 %last to i64
  %start = sext i3 %first to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %index = add i64 %i, %start
  %is_negative = icmp slt i64 %index, 0
  %from_end = add i64 %index, 64
  %wrapped = select i1 %is_negative, i64 %from_end, i64 %index
  %x.at = getelementptr i32, ptr @numbers, i64 %wrapped
  %x = load i32, ptr %x.at
  %y = add i32 %x, 1
  store i32 %y, ptr %x.at
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done
done:
  ret void
}

attributes #0 = { "target-cpu"="generic" }
