"""The errors that HiveServer2's configuration causes, each with an explanation that names the setting."""

SETTING_LIMITS = {
    r"Cannot modify \S+ at runtime\. It is not in list": (
        "hive.security.authorization.sqlstd.confwhitelist.append does not list it"
    ),
    r"Cannot modify \S+ at runtime\. It is in the list": "hive.conf.restricted.list lists it",
}
SERVER_LIMITS = {
    **{pattern: f"a setting cannot be changed, because {cause}" for pattern, cause in SETTING_LIMITS.items()},
    # The messages of SQL-standard authorization and of Ranger.
    r"Permission denied: (Principal|user) \[": (
        "hive.security.authorization.enabled is true, and the user lacks a privilege"
    ),
    r"UDF \w+ is not allowed": "hive.server2.builtin.udf.blacklist or .whitelist forbids a function",
    r"set hive\.strict\.checks\.(no\.partition\.filter|orderby\.no\.limit)": (
        "hive.mapred.mode or a hive.strict.checks setting forbids the query"
    ),
}
