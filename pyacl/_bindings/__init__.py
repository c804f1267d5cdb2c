"""What pyacl.api is made of: the library, and the conversions to and from C."""
