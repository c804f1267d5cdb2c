subdir('acl')
subdir('aclnn')
subdir('aclop')
subdir('pyacl')
