#include "frontend/syntax/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <system_error>

#include "frontend/syntax/source_limits.h"
#include "frontend/syntax/unicode.h"
#include "ir/diagnostic.h"

namespace cudapy::syntax {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// An error at a byte that cannot be shown, so the line is cut short before it.
Error error_at_byte(const SourceFile& file, std::size_t position, std::string_view message) {
  SourceFile shown{file.name, file.text.substr(0, position)};
  std::replace_if(shown.text.begin(), shown.text.end(), [](char byte) { return !is_ascii(byte); }, '?');
  const auto line = std::count(shown.text.begin(), shown.text.end(), '\n') + 1;
  const std::size_t offset = position - (shown.text.rfind('\n') + 1);
  return ir::compile_error(shown, static_cast<int>(line), static_cast<int>(offset), message);
}

void require_size(const SourceFile& file) {
  if (file.text.size() > kMaxSourceBytes) {
    throw error_at_byte(file, 0,
                        "the source is larger than " + std::to_string(kMaxSourceMebibytes) +
                            " MiB; move the kernels to a file of their own");
  }
}

/// The encoding that a comment such as `# -*- coding: latin-1 -*-` names, in lower case with dashes.
std::string coding_in(std::string_view comment) {
  std::size_t position = std::min(comment.find("coding:"), comment.find("coding="));
  if (position != std::string_view::npos) {
    position = comment.find_first_not_of(" \t", position + std::string_view("coding:").size());
  }
  std::string name;
  for (; position < comment.size(); ++position) {
    const char byte = comment[position];
    if (!is_ascii(byte) || (!is_name_byte(byte) && byte != '-' && byte != '.')) {
      break;
    }
    name += byte == '_' ? '-' : to_lower(byte);
  }
  return name;
}

/// Only comments on the first two lines count.
std::string declared_encoding(const SourceFile& file) {
  for (const int number : {1, 2}) {
    const std::string_view line = file.line(number);
    const std::size_t first = line.find_first_not_of(" \t\f");
    if (first != std::string_view::npos && line[first] != '#') {
      break;
    }
    if (std::string name = coding_in(line); !name.empty()) {
      return name;
    }
  }
  return "utf-8";
}

using Converter = std::unique_ptr<void, int (*)(iconv_t)>;

/// Python's names for encodings differ from iconv's by a dash at most: `latin-1`, `iso8859-15`.
Converter converter_from(const SourceFile& file, const std::string& encoding) {
  std::string joined = encoding == "iso-latin-1" ? "latin1" : encoding;
  std::erase(joined, '-');
  for (const std::string& name : {encoding, joined}) {
    iconv_t handle = iconv_open("UTF-8", name.c_str());
    if (reinterpret_cast<std::intptr_t>(handle) != -1) {
      return {handle, iconv_close};
    }
  }
  throw error_at_byte(file, 0, "unknown encoding '" + encoding + "'; save the file as UTF-8");
}

std::string transcode(SourceFile& file, const std::string& encoding) {
  const Converter converter = converter_from(file, encoding);
  std::string text(4 * file.text.size(), '\0');
  char* input = file.text.data();
  char* output = text.data();
  std::size_t input_left = file.text.size();
  std::size_t output_left = text.size();
  iconv(converter.get(), &input, &input_left, &output, &output_left);
  if (input_left != 0) {
    throw error_at_byte(file, file.text.size() - input_left,
                        "the text is not valid " + encoding + " from here on");
  }
  text.resize(text.size() - output_left);
  return text;
}

/// Stops once past the size limit, since a device may never end.
std::string read_bytes(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string bytes;
  std::string chunk(std::size_t{1} << 16U, '\0');
  while (stream && std::feof(stream.get()) == 0 && std::ferror(stream.get()) == 0 &&
         bytes.size() <= kMaxSourceBytes) {
    bytes.append(chunk, 0, std::fread(chunk.data(), 1, chunk.size(), stream.get()));
  }
  if (!stream || std::ferror(stream.get()) != 0) {
    const std::string reason = std::generic_category().message(errno);
    throw Error(ErrorKind::Value, "cannot read '" + path + "': " + reason);
  }
  return bytes;
}

}  // namespace

std::shared_ptr<const SourceFile> read_source(const std::string& path) {
  SourceFile file{path, read_bytes(path)};
  require_size(file);
  if (const std::string encoding = declared_encoding(file); !encoding.starts_with("utf-8")) {
    file.text = transcode(file, encoding);
  }
  return checked_source(std::make_shared<const SourceFile>(std::move(file)));
}

std::shared_ptr<const SourceFile> checked_source(const std::shared_ptr<const SourceFile>& source) {
  require_size(*source);
  if (const std::size_t position = source->text.find('\0'); position != std::string::npos) {
    throw error_at_byte(*source, position, "the source holds a null byte; is it a text file in UTF-8?");
  }
  if (const std::optional<std::size_t> position = invalid_utf8_offset(source->text)) {
    throw error_at_byte(*source, *position,
                        "the text is not valid UTF-8 from here on; save it as UTF-8, or add a coding line");
  }
  if (!source->text.starts_with(kByteOrderMark)) {
    return source;
  }
  return std::make_shared<const SourceFile>(
      SourceFile{source->name, source->text.substr(kByteOrderMark.size())});
}

}  // namespace cudapy::syntax
