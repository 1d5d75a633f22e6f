/* Lays a program out as a .blit for the RP2350. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x10400000, LENGTH = 4M
  RAM (rwx) : ORIGIN = 0x20010000, LENGTH = 448K
}

ENTRY(start)

SECTIONS {
  .text : {
    image_start = .;
    KEEP(*(.header))
    *(.text*) *(.rodata*)
    . = ALIGN(4);
    constructors_start = .;
    KEEP(*(.init_array*))
    constructors_end = .;
  } > FLASH
  .data : ALIGN(4) {
    data_start = .;
    *(.in_ram*) *(.data*)
    . = ALIGN(4);
    data_end = .;
  } > RAM AT> FLASH
  .bss (NOLOAD) : {
    *(.bss*) *(COMMON)
    . = ALIGN(8);
    heap_start = .;
  } > RAM
  /DISCARD/ : { *(.ARM.exidx*) }

  data_source = LOADADDR(.data);
  image_size = data_source + SIZEOF(.data) - image_start;
  heap_end = ORIGIN(RAM) + LENGTH(RAM);
}
