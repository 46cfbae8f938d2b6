/* MapAllocator::makeDataPtr for a path, as each release spells it. */
#include "agent/core/hook.h"

HOOK on_map_text, _ZN14THMapAllocator11makeDataPtrEPKcimPm
HOOK on_map_string, _ZN2at12MapAllocator11makeDataPtrESsimPm
HOOK on_map_string, _ZN2at12MapAllocator11makeDataPtrENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEimPm
HOOK on_map_view, _ZN2at12MapAllocator11makeDataPtrEN3c1017basic_string_viewIcEEimPm
HOOK on_map_view, _ZN2at12MapAllocator11makeDataPtrESt17basic_string_viewIcSt11char_traitsIcEEimPm

/* PyTorchStreamReader's constructor for an adapter. */
HOOK on_open_archive, _ZN6caffe29serialize19PyTorchStreamReaderC1ESt10shared_ptrINS0_20ReadAdapterInterfaceEE
HOOK on_open_archive, _ZN6caffe29serialize19PyTorchStreamReaderC1ESt10unique_ptrINS0_20ReadAdapterInterfaceESt14default_deleteIS3_EE

    .section .note.GNU-stack, "", @progbits
