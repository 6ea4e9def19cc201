/* Memory that both mps2-an386 and mps3-an547 have. qemu loads each section at its address, so nothing is copied. */
MEMORY {
    CODE (rx) : ORIGIN = 0x00000000, LENGTH = 512K
    STACK (rw) : ORIGIN = 0x20000000, LENGTH = 64K
    DATA (rw) : ORIGIN = 0x21000000, LENGTH = 4M
}

ENTRY(on_reset)
stack_top = ORIGIN(STACK) + LENGTH(STACK);

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) } > CODE
    .ARM.exidx : { *(.ARM.exidx*) } > CODE
    .data : { *(.rodata*) *(.data*) } > DATA
    .bss : { bss_start = .; *(.bss*) *(COMMON) bss_end = .; } > DATA
}
