// The standard folders.
#pragma once

#include <sys/cdefs.h>

typedef enum { SYSDIR_DIRECTORY_LIBRARY = 5, SYSDIR_DIRECTORY_APPLICATION_SUPPORT = 14 } sysdir_search_path_directory_t;
typedef enum { SYSDIR_DOMAIN_MASK_USER = 1 } sysdir_search_path_domain_mask_t;
typedef unsigned sysdir_search_path_enumeration_state;

__BEGIN_DECLS
sysdir_search_path_enumeration_state sysdir_start_search_path_enumeration(sysdir_search_path_directory_t folder,
                                                                          sysdir_search_path_domain_mask_t domains);
sysdir_search_path_enumeration_state sysdir_get_next_search_path_enumeration(sysdir_search_path_enumeration_state state,
                                                                             char *path);
__END_DECLS
