/*
 * Finds the reader for a file, and names the formats.
 */
#include <errno.h>

#include "tools/checkpoint/history.h"
#include "tools/checkpoint/survey.h"

/* A tar file inside gzip, and the checkpoint inside that. */
enum { MOST_WRAPPERS = 2 };

static const struct format {
    const char *id, *kind, *title, *writer, *reader;
} formats[] = {
    {"torch-zip", "model", "a PyTorch checkpoint", "torch.save", "torch.load"},
    {"torch-legacy", "model", "a PyTorch checkpoint in the format from before 1.6", "torch.save",
     "torch.load"},
    {"torch-tar", "model", "a PyTorch checkpoint in the earliest, tar format", "torch.save", "torch.load"},
    {"torchscript", "model", "a TorchScript archive", "torch.jit.save", "torch.jit.load"},
    {"torch-export", "model", "a torch.export archive", "torch.export.save", "torch.export.load"},
    {"torch-aoti", "model", "an AOTInductor package", "torch._inductor.aoti_compile_and_package",
     "torch._inductor.aoti_load_package"},
    {"torch-package", "model", "a torch.package archive", "torch.package.PackageExporter",
     "torch.package.PackageImporter"},
    {"pickle", "model", "a plain pickle", "pickle.dump", "pickle.load"},
    {"joblib", "model", "a joblib file", "joblib.dump", "joblib.load"},
    {"safetensors", "model", "a safetensors file", "safetensors.torch.save_file",
     "safetensors.torch.load_file"},
    {"torch7", "model", "a Lua Torch7 file", "Lua's torch.save", "torchfile.load"},
    {"onnx", "model", "an ONNX model", "torch.onnx.export", "onnx.load"},
    {"gguf", "model", "a GGUF file", NULL, "gguf.GGUFReader"},
    {"hdf5", "model", "an HDF5 file", NULL, "h5py.File"},
    {"npy", "model", "a NumPy array", "numpy.save", "numpy.load"},
    {"npz", "model", "a NumPy archive", "numpy.savez", "numpy.load"},
    {"keras", "model", "a Keras model", "keras.Model.save", "keras.models.load_model"},
    {"tensorrt", "model", "a TensorRT engine", NULL, NULL},
    {"flatbuffer", "model", "a FlatBuffers model for a mobile runtime", NULL, NULL},
    {"zip", "wrapper", "a zip archive", NULL, "unzip"},
    {"tar", "wrapper", "a tar archive", NULL, "tar -xf"},
    {"gzip", "wrapper", "a gzip file", NULL, "gunzip"},
    {"zlib", "wrapper", "a zlib stream", NULL, "pigz -dz"},
    {"bzip2", "wrapper", "a bzip2 file", NULL, "bunzip2"},
    {"xz", "wrapper", "an xz file", NULL, "unxz"},
    {"zstd", "wrapper", "a Zstandard file", NULL, "unzstd"},
    {"lz4", "wrapper", "an LZ4 file", NULL, "unlz4"},
    {"7z", "wrapper", "a 7-Zip archive", NULL, "7z x"},
    {"rar", "wrapper", "a RAR archive", NULL, "unrar x"},
    {"git-lfs-pointer", "other", "a Git LFS pointer", NULL, NULL},
    {"link", "other", "a symbolic link that was copied as text", NULL, NULL},
    {"torch-record", "other", "the data.pkl of a PyTorch checkpoint that was unpacked", NULL, NULL},
    {"apple-double", "other", "the metadata that macOS keeps beside a file", NULL, NULL},
    {"image", "other", "an image", NULL, NULL},
    {"html", "other", "an HTML page", NULL, NULL},
    {"xml", "other", "an XML document", NULL, NULL},
    {"json", "other", "a JSON document", NULL, NULL},
    {"text", "other", "a text file", NULL, NULL},
    {"unknown", "other", "a file of no known format", NULL, NULL},
};

/* Those with the surest signs come first: almost any bytes can start a pickle. */
static bool (*const readers[])(struct survey *) = {
    read_archive, read_safetensors, read_legacy,  read_tar,          read_compressed,
    read_torch7,  read_npy,         read_foreign, read_plain_pickle, read_plain_text,
};

void survey_format(struct survey *survey, const char *id)
{
    const struct format *format = formats;
    while (!equal(format->id, id) && !equal(format->id, "unknown"))
        format++;
    json_t *description = survey->description;
    json_object_del(description, "writer");
    json_object_del(description, "loader");
    put_text(description, "format", format->id);
    put_text(description, "kind", format->kind);
    put_text(description, "title", format->title);
    put_text(description, "writer", format->writer);
    put_text(description, equal(format->kind, "wrapper") ? "unpacker" : "loader", format->reader);
}

static void identify(struct survey *survey)
{
    if (!survey->source.size) {
        put_text(survey->description, "title", "an empty file");
        survey_damage(survey, "empty", "it has no bytes");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (readers[i](survey))
            return;
    /* No format is known from less than the length that starts a safetensors file. */
    if (survey->source.size <= sizeof(uint64_t))
        survey_truncated(survey, "what would be its header", 0);
    else if (!survey->head[0] && !memcmp(survey->head, survey->head + 1, survey->head_size - 1))
        survey_damage(survey, "corrupt", "it starts with nothing but zeros, as if it had never been written");
}

static json_t *describe(const struct source *source, const struct inspection *inspection, unsigned wrappers)
{
    AUTO_JSON json_t *storages = new_object(), *named = new_object();
    struct survey survey = {.source = *source,
                            .inspection = inspection ? *inspection : (struct inspection){0},
                            .wrappers = wrappers,
                            .description = new_object(),
                            .storages = storages,
                            .named = named};
    survey.head_size = source_read(source, 0, survey.head, sizeof survey.head);
    put_int(survey.description, "size", source->size);
    survey_format(&survey, "unknown");
    put_text(survey.description, "state", "whole");
    identify(&survey);
    survey_text_conversion(&survey);
    if (survey_is_whole(&survey) && survey_is_limited(&survey))
        put_text(survey.description, "state", "unknown");
    if (survey.inspection.verify && survey_is_whole(&survey) && !get(survey.description, "verified"))
        put_bool(survey.description, "verified", false);
    return survey.description;
}

void survey_inside(struct survey *survey, const struct source *source, const char *name)
{
    if (survey->wrappers >= MOST_WRAPPERS)
        return;
    AUTO_JSON json_t *contents = describe(source, NULL, survey->wrappers + 1);
    static const char *const kept[] = {"format", "kind", "title", "loader", "unpacker", "inside"};
    json_t *inside = put(survey->description, "inside", new_object());
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        put_copy(inside, kept[i], get(contents, kept[i]));
    put_text(inside, "name", name);
}

struct error *checkpoint_describe(const struct source *source, const struct inspection *inspection,
                                  json_t **description)
{
    int failure = 0;
    struct source watched = *source;
    watched.failure = &failure;
    AUTO_JSON json_t *found = describe(&watched, inspection, 0);
    if (failure == ENODATA)
        return error_create("it shrank while it was being read");
    if (failure) {
        errno = failure;
        return error_from_errno("reading it failed");
    }
    add_requirements(found);
    *description = TAKE(found);
    return NULL;
}
