/* MapAllocator::makeDataPtr for a path, as each release spells it. */
#include "agent/core/hook.h"

HOOK on_map_text, _ZN14THMapAllocator11makeDataPtrEPKcimPm
HOOK on_map_string, _ZN2at12MapAllocator11makeDataPtrESsimPm
HOOK on_map_string, _ZN2at12MapAllocator11makeDataPtrENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEimPm
HOOK on_map_view, _ZN2at12MapAllocator11makeDataPtrEN3c1017basic_string_viewIcEEimPm
HOOK on_map_view, _ZN2at12MapAllocator11makeDataPtrESt17basic_string_viewIcSt11char_traitsIcEEimPm

    .section .note.GNU-stack, "", @progbits
