; A move reads all its source before it writes, and a loop copies byte by byte, however the two ranges overlap.
%Row = type { ptr, i64, i64, i64 }

define void @fill(ptr %m) noinline {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %p = getelementptr i8, ptr %m, i64 %i
  %v = trunc i64 %i to i8
  store i8 %v, ptr %p
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 160
  br i1 %more, label %loop, label %done
done:
  ret void
}

define i64 @digest(ptr %m) noinline {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%new, %loop]
  %p = getelementptr i8, ptr %m, i64 %i
  %v = load i8, ptr %p
  %w = zext i8 %v to i64
  %scaled = mul i64 %sum, 31
  %new = add i64 %scaled, %w
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 160
  br i1 %more, label %loop, label %done
done:
  ret i64 %new
}

define i64 @move3(i64 %a, i64 %b) {
entry:
  %m = alloca [160 x i8]
  call void @fill(ptr %m)
  %to = getelementptr i8, ptr %m, i64 %a
  %from = getelementptr i8, ptr %m, i64 %b
  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 3, i1 false)
  %r = call i64 @digest(ptr %m)
  ret i64 %r
}

define i64 @move15(i64 %a, i64 %b) {
entry:
  %m = alloca [160 x i8]
  call void @fill(ptr %m)
  %to = getelementptr i8, ptr %m, i64 %a
  %from = getelementptr i8, ptr %m, i64 %b
  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 15, i1 false)
  %r = call i64 @digest(ptr %m)
  ret i64 %r
}

define i64 @move33(i64 %a, i64 %b) {
entry:
  %m = alloca [160 x i8]
  call void @fill(ptr %m)
  %to = getelementptr i8, ptr %m, i64 %a
  %from = getelementptr i8, ptr %m, i64 %b
  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 33, i1 false)
  %r = call i64 @digest(ptr %m)
  ret i64 %r
}

define i64 @move130(i64 %a, i64 %b) {
entry:
  %m = alloca [160 x i8]
  call void @fill(ptr %m)
  %to = getelementptr i8, ptr %m, i64 %a
  %from = getelementptr i8, ptr %m, i64 %b
  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 130, i1 false)
  %r = call i64 @digest(ptr %m)
  ret i64 %r
}

define i64 @forwards(i64 %a, i64 %b) {
entry:
  %m = alloca [160 x i8]
  call void @fill(ptr %m)
  %to = getelementptr i8, ptr %m, i64 %a
  %from = getelementptr i8, ptr %m, i64 %b
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %p = getelementptr i8, ptr %from, i64 %i
  %q = getelementptr i8, ptr %to, i64 %i
  %v = load i8, ptr %p
  %w = add i8 %v, 0
  store i8 %w, ptr %q
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 70
  br i1 %more, label %loop, label %done
done:
  %r = call i64 @digest(ptr %m)
  ret i64 %r
}

define i64 @smears(i64 %a, i64 %b) {
entry:
  %m = alloca [160 x i8]
  call void @fill(ptr %m)
  %to = getelementptr i8, ptr %m, i64 %a
  %from = getelementptr i8, ptr %m, i64 %b
  %after = getelementptr i8, ptr %from, i64 2
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %p = getelementptr i8, ptr %from, i64 %i
  %q = getelementptr i8, ptr %after, i64 %i
  %v = load i8, ptr %p
  %w = add i8 %v, 0
  store i8 %w, ptr %q
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 70
  br i1 %more, label %loop, label %done
done:
  %r = call i64 @digest(ptr %m)
  ret i64 %r
}

define i64 @adds(i64 %a, i64 %b) {
entry:
  %m = alloca [160 x i8]
  call void @fill(ptr %m)
  %to = getelementptr i8, ptr %m, i64 %a
  %from = getelementptr i8, ptr %m, i64 %b
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %p = getelementptr i8, ptr %from, i64 %i
  %q = getelementptr i8, ptr %to, i64 %i
  %v = load i8, ptr %p
  %w = add i8 %v, 1
  store i8 %w, ptr %q
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 70
  br i1 %more, label %loop, label %done
done:
  %r = call i64 @digest(ptr %m)
  ret i64 %r
}

define i64 @by_temporary(i64 %a, i64 %b) {
entry:
  %m = alloca [160 x i8]
  call void @fill(ptr %m)
  %to = getelementptr i8, ptr %m, i64 %a
  %from = getelementptr i8, ptr %m, i64 %b
  %t = alloca [40 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %t, ptr %from, i64 40, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %t, i64 40, i1 false)
  %r = call i64 @digest(ptr %m)
  ret i64 %r
}

define i64 @source_changes(i64 %a, i64 %b) {
entry:
  %m = alloca [160 x i8]
  call void @fill(ptr %m)
  %to = getelementptr i8, ptr %m, i64 %a
  %from = getelementptr i8, ptr %m, i64 %b
  %t = alloca [40 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %t, ptr %from, i64 40, i1 false)
  store i8 -1, ptr %from
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %t, i64 40, i1 false)
  %r = call i64 @digest(ptr %m)
  ret i64 %r
}

@rows = global [19 x %Row] [
  %Row { ptr @move3, i64 1, i64 0, i64 -7262118368033695761 },
  %Row { ptr @move3, i64 0, i64 1, i64 -1588210815053585393 },
  %Row { ptr @move15, i64 1, i64 0, i64 -198218269108629713 },
  %Row { ptr @move15, i64 0, i64 1, i64 791815002783986511 },
  %Row { ptr @move33, i64 1, i64 0, i64 8956011485872317967 },
  %Row { ptr @move33, i64 0, i64 1, i64 -6288146295982117329 },
  %Row { ptr @move130, i64 1, i64 0, i64 -1259214304956255120 },
  %Row { ptr @move130, i64 0, i64 1, i64 -3210796033358729104 },
  %Row { ptr @forwards, i64 1, i64 0, i64 1710625815381899123 },
  %Row { ptr @forwards, i64 0, i64 1, i64 360703083597960368 },
  %Row { ptr @forwards, i64 20, i64 3, i64 -8100237180287386290 },
  %Row { ptr @smears, i64 0, i64 5, i64 -6708010858618573360 },
  %Row { ptr @adds, i64 15, i64 0, i64 4663687448959725228 },
  %Row { ptr @adds, i64 31, i64 0, i64 -3470394238560797138 },
  %Row { ptr @adds, i64 32, i64 0, i64 9113516974624854896 },
  %Row { ptr @adds, i64 0, i64 1, i64 3770989658075023632 },
  %Row { ptr @by_temporary, i64 7, i64 0, i64 5031060479327580624 },
  %Row { ptr @by_temporary, i64 0, i64 7, i64 -900642844194479664 },
  %Row { ptr @source_changes, i64 80, i64 0, i64 -4005768600562423951 }
]

define i32 @main() {
entry:
  br label %check
check:
  %i = phi i32 [0, %entry], [%number, %next]
  %number = add i32 %i, 1
  %place = getelementptr %Row, ptr @rows, i32 %i
  %row = load volatile %Row, ptr %place
  %f = extractvalue %Row %row, 0
  %a = extractvalue %Row %row, 1
  %b = extractvalue %Row %row, 2
  %want = extractvalue %Row %row, 3
  %got = call i64 %f(i64 %a, i64 %b)
  %is.right = icmp eq i64 %got, %want
  br i1 %is.right, label %next, label %done
next:
  %more = icmp ult i32 %number, 19
  br i1 %more, label %check, label %done
done:
  %status = phi i32 [%number, %check], [0, %next]
  ret i32 %status
}
