//go:build gc && !purego

#include "go_asm.h"
#include "textflag.h"

TEXT ·Fetch(SB), NOSPLIT, $0-32
	MOVD addresses_base+0(FP), R0
	MOVD addresses_len+8(FP), R1
	MOVD size+24(FP), R2
	SUB  $1, R2
	CBZ  R1, done

address:
	MOVD.P 8(R0), R3
	CBZ    R3, next
	MOVD   R2, R4

line:
	ADD  R3, R4, R5
	PRFM (R5), PLDL1KEEP
	SUBS $const_LineSize, R4
	BGT  line
	PRFM (R3), PLDL1KEEP

next:
	SUB  $1, R1
	CBNZ R1, address

done:
	RET

TEXT ·Follow(SB), NOSPLIT, $0-32
	MOVD addresses_base+0(FP), R0
	MOVD addresses_len+8(FP), R1
	MOVD offset+24(FP), R2
	CBZ  R1, done

address:
	MOVD.P 8(R0), R3
	MOVD   (R3)(R2), R3
	CBZ    R3, next
	PRFM   (R3), PLDL1KEEP

next:
	SUB  $1, R1
	CBNZ R1, address

done:
	RET
