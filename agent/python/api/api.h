/*
 * CPython's C API, bound at run time so that one binary serves every release and build. Both the host and the
 * clone use it.
 *
 * The names are CPython's own, and so are the rules: hold the GIL, and mind who owns a reference. Data
 * symbols are pointers here, so write `*PyExc_TypeError` and `PyDict_Type`. For a function that is not
 * listed, keep a pointer of your own and fill it with find_symbol() in your operation's install().
 */
#ifndef AGENT_PYTHON_API_API_H
#define AGENT_PYTHON_API_API_H

#include <sys/types.h>

#include "agent/core/agent.h"

typedef struct py_object PyObject;
typedef struct py_thread_state PyThreadState;

/* The widest shape of a built-in function. The narrower ones ignore the registers that they lack. */
typedef PyObject *(*py_method)(PyObject *, void *, void *, void *, void *);
typedef int (*py_profiler)(PyObject *, PyObject *, int, PyObject *);
typedef int (*py_visitor)(PyObject *, void *);

enum { METH_VARARGS = 1, METH_KEYWORDS = 2, METH_O = 8, METH_FASTCALL = 0x80, METH_METHOD = 0x200 };

struct py_method_def {
    const char *name;
    py_method function;
    int flags;
    const char *doc;
};

struct py_inittab {
    const char *name;
    PyObject *(*init)(void);
};

// clang-format off
#define API_FUNCTIONS(X) \
    X(int, Py_AddPendingCall, (int (*)(void *), void *)) \
    X(PyObject *, Py_BuildValue, (const char *, ...)) \
    X(void, Py_DecRef, (PyObject *)) \
    X(int, Py_GetRecursionLimit, (void)) \
    X(const char *, Py_GetVersion, (void)) \
    X(void, Py_IncRef, (PyObject *)) \
    X(int, Py_IsInitialized, (void)) \
    X(void, Py_SetRecursionLimit, (int)) \
    X(char *, PyBytes_AsString, (PyObject *)) \
    X(ssize_t, PyBytes_Size, (PyObject *)) \
    X(int, PyCallable_Check, (PyObject *)) \
    X(void *, PyCapsule_GetPointer, (PyObject *, const char *)) \
    X(PyObject *, PyCapsule_New, (void *, const char *, void (*)(PyObject *))) \
    X(PyObject *, PyCFunction_NewEx, (struct py_method_def *, PyObject *, PyObject *)) \
    X(PyObject *, PyDict_GetItem, (PyObject *, PyObject *)) \
    X(PyObject *, PyDict_GetItemString, (PyObject *, const char *)) \
    X(PyObject *, PyDict_New, (void)) \
    X(int, PyDict_Next, (PyObject *, ssize_t *, PyObject **, PyObject **)) \
    X(int, PyDict_SetItem, (PyObject *, PyObject *, PyObject *)) \
    X(int, PyDict_SetItemString, (PyObject *, const char *, PyObject *)) \
    X(ssize_t, PyDict_Size, (PyObject *)) \
    X(int, PyDict_Update, (PyObject *, PyObject *)) \
    X(void, PyErr_Clear, (void)) \
    X(void, PyErr_Fetch, (PyObject **, PyObject **, PyObject **)) \
    X(void, PyErr_GetExcInfo, (PyObject **, PyObject **, PyObject **)) \
    X(void, PyErr_NormalizeException, (PyObject **, PyObject **, PyObject **)) \
    X(PyObject *, PyErr_Occurred, (void)) \
    X(void, PyErr_Restore, (PyObject *, PyObject *, PyObject *)) \
    X(void, PyErr_SetString, (PyObject *, const char *)) \
    X(PyObject *, PyEval_GetFrame, (void)) \
    X(PyObject *, PyEval_GetGlobals, (void)) \
    X(void, PyEval_RestoreThread, (PyThreadState *)) \
    X(PyThreadState *, PyEval_SaveThread, (void)) \
    X(void, PyEval_SetProfile, (py_profiler, PyObject *)) \
    X(void, PyEval_SetTrace, (py_profiler, PyObject *)) \
    X(PyObject *, PyException_GetCause, (PyObject *)) \
    X(PyObject *, PyException_GetContext, (PyObject *)) \
    X(PyObject *, PyException_GetTraceback, (PyObject *)) \
    X(int, PyFrame_GetLineNumber, (PyObject *)) \
    X(PyObject *, PyFunction_GetCode, (PyObject *)) \
    X(int, PyGILState_Check, (void)) \
    X(PyThreadState *, PyGILState_GetThisThreadState, (void)) \
    X(int, PyGILState_Ensure, (void)) \
    X(void, PyGILState_Release, (int)) \
    X(PyObject *, PyImport_GetModuleDict, (void)) \
    X(PyObject *, PyImport_ImportModule, (const char *)) \
    X(int, PyList_Append, (PyObject *, PyObject *)) \
    X(PyObject *, PyList_GetItem, (PyObject *, ssize_t)) \
    X(PyObject *, PyList_New, (ssize_t)) \
    X(ssize_t, PyList_Size, (PyObject *)) \
    X(long, PyLong_AsLong, (PyObject *)) \
    X(PyObject *, PyLong_FromLong, (long)) \
    X(PyObject *, PyModule_GetDict, (PyObject *)) \
    X(PyObject *, PyObject_Call, (PyObject *, PyObject *, PyObject *)) \
    X(PyObject *, PyObject_CallFunctionObjArgs, (PyObject *, ...)) \
    X(PyObject *, PyObject_CallMethod, (PyObject *, const char *, const char *, ...)) \
    X(PyObject *, PyObject_CallObject, (PyObject *, PyObject *)) \
    X(PyObject *, PyObject_GenericGetAttr, (PyObject *, PyObject *)) \
    X(PyObject *, PyObject_GenericGetDict, (PyObject *, void *)) \
    X(PyObject *, PyObject_GetAttrString, (PyObject *, const char *)) \
    X(PyObject *, PyObject_GetItem, (PyObject *, PyObject *)) \
    X(int, PyObject_IsTrue, (PyObject *)) \
    X(int, PyObject_SetAttrString, (PyObject *, const char *, PyObject *)) \
    X(PyObject *, PyObject_Str, (PyObject *)) \
    X(PyObject *, PySequence_List, (PyObject *)) \
    X(int, PySet_Contains, (PyObject *, PyObject *)) \
    X(PyObject *, PySet_New, (PyObject *)) \
    X(ssize_t, PySet_Size, (PyObject *)) \
    X(PyObject *, PySys_GetObject, (const char *)) \
    X(PyObject *, PyTuple_GetItem, (PyObject *, ssize_t)) \
    X(ssize_t, PyTuple_Size, (PyObject *)) \
    X(int, PyType_IsSubtype, (PyObject *, PyObject *)) \
    X(PyObject *, PyUnicode_AsEncodedString, (PyObject *, const char *, const char *)) \
    X(const char *, PyUnicode_AsUTF8, (PyObject *)) \
    X(PyObject *, PyUnicode_FromFormat, (const char *, ...)) \
    X(PyObject *, PyUnicode_FromString, (const char *)) \
    X(PyObject *, PyUnicode_InternFromString, (const char *)) \
    X(int, PyUnicode_IsIdentifier, (PyObject *)) \
    X(PyObject *, PyWeakref_NewRef, (PyObject *, PyObject *)) \
    X(PyObject *, _PyType_Lookup, (PyObject *, PyObject *))

/* NULL in the releases that lack them. */
#define API_OPTIONAL_FUNCTIONS(X) \
    X(PyObject *, PyCode_GetVarnames, (PyObject *)) \
    X(PyObject *, PyFrame_GetBack, (PyObject *)) \
    X(PyObject *, PyFrame_GetCode, (PyObject *)) \
    X(PyObject *, PyFrame_GetGlobals, (PyObject *)) \
    X(int, PyFrame_GetLasti, (PyObject *)) \
    X(PyObject *, PyFrame_GetVarString, (PyObject *, const char *)) \
    X(int, PyGC_Disable, (void)) \
    X(void *, PyInterpreterState_Get, (void)) \
    X(void *, PyInterpreterState_Main, (void)) \
    X(void, PyOS_AfterFork, (void)) \
    X(void, PyOS_AfterFork_Child, (void)) \
    X(void, PyOS_AfterFork_Parent, (void)) \
    X(void, PyOS_BeforeFork, (void)) \
    X(void, _PyEval_StartTheWorld, (void *)) \
    X(void, _PyEval_StopTheWorld, (void *)) \
    X(void *, _PyInterpreterState_Get, (void)) \
    X(void *, _PyInterpreterState_LookUpID, (int64_t))

#define API_DATA(X) \
    X(PyObject, _Py_FalseStruct) X(PyObject, _Py_NoneStruct) X(PyObject, _Py_NotImplementedStruct) \
    X(PyObject, _Py_TrueStruct) X(PyObject, PyBaseObject_Type) X(PyObject, PyBool_Type) \
    X(PyObject, PyByteArray_Type) X(PyObject, PyBytes_Type) X(PyObject, PyCFunction_Type) \
    X(PyObject, PyCode_Type) X(PyObject, PyComplex_Type) X(PyObject, PyDict_Type) \
    X(PyObject, PyFloat_Type) X(PyObject, PyFrozenSet_Type) X(PyObject, PyFunction_Type) \
    X(PyObject, PyGetSetDescr_Type) X(PyObject, PyList_Type) X(PyObject, PyLong_Type) \
    X(PyObject, PyMemberDescr_Type) X(PyObject, PyMethod_Type) X(PyObject, PyMethodDescr_Type) \
    X(PyObject, PyModule_Type) X(PyObject, PySet_Type) X(PyObject, PyTuple_Type) \
    X(PyObject, PyType_Type) X(PyObject, PyUnicode_Type) X(PyObject, PyWrapperDescr_Type) \
    X(PyObject *, PyExc_AttributeError) X(PyObject *, PyExc_BaseException) X(PyObject *, PyExc_Exception) \
    X(PyObject *, PyExc_ImportError) X(PyObject *, PyExc_KeyError) X(PyObject *, PyExc_MemoryError) \
    X(PyObject *, PyExc_OSError) X(PyObject *, PyExc_RecursionError) X(PyObject *, PyExc_RuntimeError) \
    X(PyObject *, PyExc_UnicodeDecodeError) X(PyObject *, PyExc_Warning) \
    X(PyObject *, PyExc_KeyboardInterrupt) X(PyObject *, PyExc_SystemExit) \
    X(PyObject, PyCell_Type) X(PyObject, PyODict_Type) \
    X(struct py_inittab *, PyImport_Inittab)
// clang-format on

#define API_DECLARE_FUNCTION(result, name, parameters) extern result(*name) parameters;
#define API_DECLARE_DATA(type, name) extern type *name;
API_FUNCTIONS(API_DECLARE_FUNCTION)
API_OPTIONAL_FUNCTIONS(API_DECLARE_FUNCTION)
API_DATA(API_DECLARE_DATA)

#define Py_None _Py_NoneStruct
#define Py_True _Py_TrueStruct
#define Py_False _Py_FalseStruct
#define Py_NotImplemented _Py_NotImplementedStruct

struct python_build {
    int minor;     /* 0 until the API is bound */
    size_t header; /* sizeof(PyObject) */
    bool free_threaded;
};
extern struct python_build python;

/* False if the process has no CPython, or one that the agent does not know. Needs no GIL. */
bool api_bind(void);

/* The word at `index` after the object's header. Such layouts are not part of the stable ABI. */
static inline void **object_word(const PyObject *object, size_t index)
{
    return (void **)((char *)object + python.header) + index;
}

static inline PyObject *type_of(const PyObject *object)
{
    return object_word(object, 0)[-1];
}

/* Words of a type object, for object_word(). */
enum type_slot {
    TP_NAME = 1,
    TP_BASICSIZE = 2,
    TP_REPR = 9,
    TP_STR = 15,
    TP_GETATTRO = 16,
    TP_FLAGS = 19,
    TP_TRAVERSE = 21,
    TP_DICTOFFSET = 34,
    TP_INIT = 35,
    TP_ALLOC = 36,
    TP_NEW = 37,
    TP_IS_GC = 39,
    TP_MRO = 41,
    TP_VECTORCALL = 48,
};

enum type_flag {
    TYPE_HEAP = 1 << 9,
    TYPE_HAS_GC = 1 << 14,
    TYPE_INT = 1 << 24,
    TYPE_LIST = 1 << 25,
    TYPE_TUPLE = 1 << 26,
    TYPE_BYTES = 1 << 27,
    TYPE_STR = 1 << 28,
    TYPE_DICT = 1 << 29,
    TYPE_EXCEPTION = 1 << 30,
};

/* The PyMethodDef, PyMemberDef or PyGetSetDef behind a descriptor. */
static inline void *descriptor_definition(const PyObject *descriptor)
{
    return *object_word(descriptor, 3);
}

/* Where in an instance the member that this descriptor reads lies. */
static inline ssize_t member_offset(const PyObject *descriptor)
{
    return ((const ssize_t *)descriptor_definition(descriptor))[2];
}

static inline void release_reference(PyObject **object)
{
    Py_DecRef(*object);
}

/* Drops a new reference, or NULL, when the scope ends. */
#define OWNED __attribute__((cleanup(release_reference)))

#endif
