//go:build gc && !purego

#include "go_asm.h"
#include "textflag.h"

// To ask for nil would cost a walk of the page tables, so the list itself stands in for it.
TEXT ·Fetch(SB), NOSPLIT, $0-32
	MOVQ  addresses_base+0(FP), SI
	MOVQ  addresses_len+8(FP), CX
	MOVQ  size+24(FP), DX
	DECQ  DX
	TESTQ CX, CX
	JEQ   done

address:
	MOVQ    (SI), AX
	TESTQ   AX, AX
	CMOVQEQ SI, AX
	MOVQ    DX, BX
	TESTQ   BX, BX
	JEQ     first

line:
	PREFETCHT0 (AX)(BX*1)
	SUBQ       $const_LineSize, BX
	JGT        line

first:
	PREFETCHT0 (AX)
	ADDQ       $8, SI
	DECQ       CX
	JNE        address

done:
	RET

TEXT ·Follow(SB), NOSPLIT, $0-32
	MOVQ  addresses_base+0(FP), SI
	MOVQ  addresses_len+8(FP), CX
	MOVQ  offset+24(FP), DX
	TESTQ CX, CX
	JEQ   done

address:
	MOVQ       (SI), AX
	MOVQ       (AX)(DX*1), AX
	TESTQ      AX, AX
	CMOVQEQ    SI, AX
	PREFETCHT0 (AX)
	ADDQ       $8, SI
	DECQ       CX
	JNE        address

done:
	RET
