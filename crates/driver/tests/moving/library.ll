@calls = private global i32 0, !dbg !40
@targets = private constant [2 x ptr] [ptr blockaddress(@pick, %low), ptr blockaddress(@pick, %high)]
@unneeded = global i32 0
@choice = external global i8

define i32 @pick() noinline {
  %choice = load i8, ptr @choice, !range !6
  %slot = getelementptr ptr, ptr @targets, i8 %choice
  %target = load ptr, ptr %slot
  indirectbr ptr %target, [label %low, label %high]
low:
  ret i32 3
high:
  ret i32 30
}

define private void @bump() !dbg !21 {
  %old = load volatile i32, ptr @calls, !dbg !30
  %new = add i32 %old, 1, !dbg !30
  store volatile i32 %new, ptr @calls, !dbg !30
  ret void, !dbg !31
}

define void @update(ptr %pair, i32 %n) alwaysinline !dbg !22 {
  %amount = alloca i32
  #dbg_declare(ptr %amount, !23, !DIExpression(), !32)
  store i32 %n, ptr %amount
  call void @bump(), !dbg !32
  ; A test puts a call here.
  %second = getelementptr i32, ptr %pair, i64 1
  %old = load i32, ptr %second, !tbaa !5, !dbg !33
  %step = load i32, ptr %amount, !dbg !33
  %new = add i32 %old, %step, !dbg !33
  store i32 %new, ptr %second, !tbaa !5, !dbg !33
  ret void, !dbg !33
}

!llvm.dbg.cu = !{!10}
!llvm.module.flags = !{!12}

!0 = !{!"Simple C/C++ TBAA"}
!1 = !{!"omnipotent char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"pair", !2, i64 0, !2, i64 4}
!5 = !{!3, !2, i64 4}
!6 = !{i8 0, i8 2}

!10 = distinct !DICompileUnit(language: DW_LANG_C11, file: !11, emissionKind: FullDebug)
!11 = !DIFile(filename: "library.c", directory: "/library")
!12 = !{i32 2, !"Debug Info Version", i32 3}
!13 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!20 = distinct !DISubprogram(name: "leaf", file: !11, line: 1, spFlags: DISPFlagDefinition, unit: !10)
!21 = distinct !DISubprogram(name: "bump", file: !11, line: 4, spFlags: DISPFlagDefinition, unit: !10)
!22 = distinct !DISubprogram(name: "update", file: !11, line: 7, spFlags: DISPFlagDefinition, unit: !10)
!23 = !DILocalVariable(name: "amount", scope: !22, file: !11, line: 8, type: !13)
!30 = !DILocation(line: 2, column: 3, scope: !20, inlinedAt: !31)
!31 = !DILocation(line: 5, column: 3, scope: !21)
!32 = !DILocation(line: 8, column: 3, scope: !22)
!33 = !DILocation(line: 9, column: 3, scope: !22)
!40 = !DIGlobalVariableExpression(var: !41, expr: !DIExpression())
!41 = distinct !DIGlobalVariable(name: "calls", scope: !10, file: !11, line: 1, type: !13, isLocal: true, isDefinition: true)
