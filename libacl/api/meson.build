subdir('acl')
subdir('aclnn')
subdir('aclop')
