/* How the agent and the reporter recognize libtorch. */
#ifndef SERIALDIAG_LIBTORCH_H
#define SERIALDIAG_LIBTORCH_H

/* Packagers rename the library, so it is known by defining PyTorchStreamWriter::writeEndOfFile(). */
#define LIBTORCH_LANDMARK "_ZN6caffe29serialize19PyTorchStreamWriter14writeEndOfFileEv"

#endif
