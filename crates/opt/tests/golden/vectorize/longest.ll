; passes: slp
; not interpreted: only the types matter

target triple = "x86_64-unknown-linux-gnu"

; Two of these vectors, joined, would have more lanes than a type may.
define void @longest(ptr %p, <4096 x i16> %v0, <4096 x i16> %v1, <4096 x i16> %v2, <4096 x i16> %v3) {
  %lane0 = extractelement <4096 x i16> %v0, i32 0
  %sum0 = add i16 %lane0, 1
  %at0 = getelementptr i16, ptr %p, i64 0
  store i16 %sum0, ptr %at0
  %lane1 = extractelement <4096 x i16> %v0, i32 1
  %sum1 = add i16 %lane1, 2
  %at1 = getelementptr i16, ptr %p, i64 1
  store i16 %sum1, ptr %at1
  %lane2 = extractelement <4096 x i16> %v1, i32 2
  %sum2 = add i16 %lane2, 3
  %at2 = getelementptr i16, ptr %p, i64 2
  store i16 %sum2, ptr %at2
  %lane3 = extractelement <4096 x i16> %v1, i32 3
  %sum3 = add i16 %lane3, 4
  %at3 = getelementptr i16, ptr %p, i64 3
  store i16 %sum3, ptr %at3
  %lane4 = extractelement <4096 x i16> %v2, i32 4
  %sum4 = add i16 %lane4, 5
  %at4 = getelementptr i16, ptr %p, i64 4
  store i16 %sum4, ptr %at4
  %lane5 = extractelement <4096 x i16> %v2, i32 5
  %sum5 = add i16 %lane5, 6
  %at5 = getelementptr i16, ptr %p, i64 5
  store i16 %sum5, ptr %at5
  %lane6 = extractelement <4096 x i16> %v3, i32 6
  %sum6 = add i16 %lane6, 7
  %at6 = getelementptr i16, ptr %p, i64 6
  store i16 %sum6, ptr %at6
  %lane7 = extractelement <4096 x i16> %v3, i32 7
  %sum7 = add i16 %lane7, 8
  %at7 = getelementptr i16, ptr %p, i64 7
  store i16 %sum7, ptr %at7
  ret void
}
