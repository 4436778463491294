library_sources += files(
  '../../io/background_loop.cpp',
  'adoption.cpp',
  'all_gather.cpp',
  'foreign_rank.cpp',
  'lobby.cpp',
  'lobby_guest.cpp',
  'meeting_place.cpp',
  'vigil.cpp',
)
