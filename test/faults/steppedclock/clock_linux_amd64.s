#include "textflag.h"

#define SYS_clock_gettime 228

// gettime stands in for the kernel's own: DI is the clock, where 0 is the wall's, and SI the result.
TEXT gettime<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ  $SYS_clock_gettime, AX
	SYSCALL
	TESTL DI, DI
	JNZ   done
	MOVQ  ·seconds(SB), CX
	ADDQ  CX, (SI)
done:
	RET

TEXT ·install(SB), NOSPLIT, $0
	LEAQ gettime<>(SB), AX
	MOVQ AX, runtime·vdsoClockgettimeSym(SB)
	RET
