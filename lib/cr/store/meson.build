library_sources += files('catalogue.cpp', 'checked_file.cpp', 'layout.cpp', 'sections.cpp', 'store.cpp')
store_header_user_sources = files('checksum.cpp', 'manifest_json.cpp')
