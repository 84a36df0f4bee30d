; passes: combine
define i8 @padded_booleans() {
  %bits = bitcast <8 x i1> <i1 0, i1 0, i1 1, i1 poison, i1 poison, i1 poison, i1 poison, i1 poison> to i8
  ret i8 %bits
}
