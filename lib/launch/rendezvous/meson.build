library_sources += files(
  'adoption.cpp',
  'all_gather.cpp',
  'foreign_rank.cpp',
  'lobby.cpp',
  'lobby_guest.cpp',
  'meeting_place.cpp',
  'vigil.cpp',
)
